//! The Midcourse runtime as a library: sessions, runs, models, tools and the store.

mod agents;
mod checkup;
mod client;
mod cluster;
mod demo;
mod directory;
mod executors;
#[cfg(fuzzing)]
pub mod fuzzing;
#[doc(hidden)]
pub mod import_support;
mod llm_actor;
mod memory;
mod metrics;
mod outage;
mod run;
mod runtime;
mod services;
mod session;
mod spans;
#[cfg(test)]
mod tests;
mod toolbox;
mod tools;
mod watch;

pub use checkup::{Finding, Verdict};
pub use client::{Client, Connection};
pub use llm::{Api, MaxTokensField, Model, Models, Prices, http_client};
pub use protocol::{Error, Limits, Refusal, ToolSpec, wire};
pub use runtime::{Config, Runtime};
pub use store::{Accounts, copy_to_postgres};
pub use toolbox::{Job, Output, Toolbox};
pub use tools::subagent::specs as subagent_tools;
pub use watch::{Closed, Frames};
pub use workspace::mcp::{McpConfig, McpServer, McpTransport};
pub use workspace::{Confinement, ToolboxConfig, run_if_reaper};
