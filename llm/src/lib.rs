//! Models: one streaming call, in terms that no provider's wire format shows through.

mod anthropic;
mod attempt;
mod chat;
mod client;
mod completion;
mod events;
mod failure;
mod format;
#[cfg(fuzzing)]
pub mod fuzzing;
mod http;
mod model;
mod reader;
mod replay;
mod reply;
mod responses;
#[cfg(test)]
mod tests;

pub use client::Client;
pub use completion::{Chunk, Chunks, Entry, Failure, FailureKind, Request};
pub use http::http_client;
pub use model::{Api, MaxTokensField, Model, Models, Prices};
pub use replay::is_bound_to_prefix;
