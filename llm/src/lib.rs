//! Models: one streaming call, in terms that no provider's wire format shows through.

mod address;
mod anthropic;
mod attempt;
mod body;
mod chat;
mod client;
mod completion;
mod diagnosis;
mod events;
mod failure;
mod format;
#[cfg(fuzzing)]
pub mod fuzzing;
mod http;
mod learned;
mod listing;
mod model;
mod pace;
mod pool;
mod reader;
mod replay;
mod reply;
mod responses;
mod retry_after;
#[cfg(test)]
mod tests;

pub use client::Client;
pub use completion::{Busy, Chunk, Chunks, Entry, Failure, FailureKind, Priority, Request, RequestPart};
pub use http::http_client;
pub use listing::{ListedModel, list_models};
pub use model::{Api, MaxTokensField, Model, Models, Prices};
pub use pace::{Admission, Endpoint, Endpoints, Queued};
pub use replay::is_bound_to_prefix;
