//! The Midcourse runtime as a library: sessions, runs, models, tools and the store.

mod command;
mod error;
mod limits;
mod llm;
mod tools;
pub mod wire;

pub use command::run_if_reaper;
pub use error::{Error, Refusal};
pub use limits::Limits;
pub use llm::{Api, MaxTokensField, Model, Models, Prices};
pub use tools::workspace::{Confinement, Job, Output, Toolbox, ToolboxConfig};
