//! The Midcourse runtime as a library: sessions, runs, models, tools and the store.

mod agents;
mod checkup;
mod claims;
mod client;
mod cluster;
mod config;
mod demo;
mod directory;
mod executors;
#[cfg(fuzzing)]
pub mod fuzzing;
#[doc(hidden)]
pub mod import_support;
mod journal;
mod llm_actor;
mod memory;
mod metrics;
mod outage;
mod run;
mod runtime;
mod services;
mod session;
mod slots;
mod spans;
#[cfg(test)]
mod tests;
mod toolbox;
mod tools;
mod tree;
mod watch;

pub use checkup::{Finding, Verdict};
pub use client::{Client, Connection};
pub use config::Config;
pub use llm::{Api, MaxTokensField, Model, Models, Prices, http_client};
pub use protocol::{Error, Limits, Refusal, ToolSpec, wire};
pub use runtime::Runtime;
pub use store::{Accounts, copy_to_postgres};
pub use toolbox::{Job, Output, Toolbox};
pub use tools::subagent::specs as subagent_tools;
pub use watch::{Closed, Frames};
pub use workspace::mcp::{McpConfig, McpServer, McpTransport};
pub use workspace::{Confinement, ToolboxConfig, run_if_reaper};
