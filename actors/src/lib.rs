//! The Midcourse runtime as a library: sessions, runs, models, tools and the store.
//!
//! Start a [`Runtime`] from a [`Config`], and act through a [`Client`]. A [`Connection`] streams what happens, as
//! `examples/embed.rs` shows. A [`Toolbox`] runs the workspace tools with no runtime.
//!
//! ```
//! use actors::wire::{NewMessage, NewSession};
//! use actors::{Config, Model, Models, Runtime};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     // First of all, since commands run under this same executable, started again.
//!     actors::run_if_reaper();
//!     let data = tempfile::tempdir()?;
//!     actix::System::new().block_on(async {
//!         // The demo is a script, and needs no key.
//!         let models = Models::new(Model::demo(), Vec::new());
//!         let runtime = Runtime::start(Config::new(data.path().into(), models)).await?;
//!         let client = runtime.client(runtime.accounts().ensure_admin().await?);
//!         let session = client.create_session(NewSession::default()).await?;
//!         client.send(session.id, NewMessage { content: "What is here?".into(), event_id: None }).await?;
//!         assert!(client.session(session.id).await?.running);
//!         runtime.shutdown().await;
//!         Ok(())
//!     })
//! }
//! ```

mod agents;
mod checkup;
mod claims;
mod client;
#[doc(hidden)]
pub mod client_settings;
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
mod record;
mod rewind;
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
mod worktrees;

pub use checkup::{Finding, Verdict};
pub use client::{Client, Connection};
pub use config::Config;
pub use llm::{Api, MaxTokensField, Model, Models, Prices, http_client};
#[doc(hidden)]
pub use memory::give_back_after_bursts;
pub use protocol::{Error, Limits, Refusal, ToolSpec, wire};
pub use runtime::Runtime;
pub use store::{Accounts, copy_to_postgres};
pub use toolbox::{Job, Output, Toolbox};
pub use tools::subagent::specs as subagent_tools;
pub use watch::{Closed, Frames};
pub use workspace::mcp::{McpConfig, McpServer, McpTransport};
pub use workspace::{Confinement, ToolboxConfig, run_if_reaper};
