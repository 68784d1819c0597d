//! What Midcourse and its clients send each other, and the errors, limits and tool results that every crate shares.
//!
//! `actors` re-exports `wire`, `Error`, `Refusal`, `Limits` and `ToolSpec`. Their methods that only the runtime needs are
//! `#[doc(hidden)]`, which keeps them out of what a release promises.

pub mod changes;
pub mod content;
mod encoded_text;
mod error;
pub mod frame;
pub mod limits;
pub mod text;
mod tool;
pub mod wire;

pub use encoded_text::EncodedText;
pub use error::{Error, Refusal};
pub use limits::Limits;
pub use tool::{FailureCode, ToolOutput, ToolSpec};
pub use wire::grown::ToolProgress;
