//! The Midcourse runtime as a library: sessions, runs, models, tools and the store.

mod accounts;
mod agents;
mod client;
mod cluster;
mod command;
mod directory;
mod error;
mod executors;
mod limits;
mod llm;
mod metrics;
mod outage;
mod run;
mod runtime;
mod services;
mod session;
mod spans;
mod store;
#[cfg(test)]
mod tests;
mod text;
mod tools;
mod watch;
pub mod wire;

pub use accounts::Accounts;
pub use client::{Client, Connection};
pub use command::run_if_reaper;
pub use error::{Error, Refusal};
pub use limits::Limits;
pub use llm::{Api, MaxTokensField, Model, Models, Prices};
pub use runtime::{Config, Runtime};
pub use store::copy_to_postgres;
pub use tools::workspace::{Confinement, Job, Output, Toolbox, ToolboxConfig};
pub use watch::{Closed, Frames};
