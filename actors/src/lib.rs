//! The Midcourse runtime as a library: sessions, runs, models, tools and the store.

mod accounts;
mod agents;
mod checkup;
mod client;
mod cluster;
mod command;
mod directory;
mod error;
mod executors;
#[cfg(fuzzing)]
pub mod fuzzing;
mod git;
mod http;
mod limits;
mod llm;
mod mcp;
mod memory;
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
pub use checkup::{Finding, Verdict};
pub use client::{Client, Connection};
pub use command::run_if_reaper;
pub use error::{Error, Refusal};
pub use http::http_client;
pub use limits::Limits;
pub use llm::{Api, MaxTokensField, Model, Models, Prices, ToolSpec};
pub use mcp::{McpConfig, McpServer, McpTransport};
pub use runtime::{Config, Runtime};
pub use store::{Intake, copy_to_postgres};
pub use tools::subagent::specs as subagent_tools;
pub use tools::workspace::{Confinement, Job, Output, Toolbox, ToolboxConfig};
pub use watch::{Closed, Frames};
