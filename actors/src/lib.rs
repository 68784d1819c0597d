//! The Midcourse runtime as a library: sessions, runs, models, tools and the store.

mod error;
mod limits;
mod llm;
pub mod wire;

pub use error::{Error, Refusal};
pub use limits::Limits;
pub use llm::{Api, MaxTokensField, Model, Models, Prices};
