//! Models: one streaming call, in terms that no provider's wire format shows through.

mod actor;
mod anthropic;
mod attempt;
mod chat;
mod demo;
mod events;
mod failure;
mod format;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod model;
mod reader;
mod replay;
mod reply;
mod responses;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use entity::Usage;
use entity::message::{Replay, ToolCall};
use futures::stream::BoxStream;
use serde_json::Value;

pub(crate) use actor::Llm;
pub use model::{Api, MaxTokensField, Model, Models, Prices};
pub(crate) use replay::is_bound_to_prefix;

/// Asks for one attempt at a reply. Nothing is sent until the stream is polled, and dropping it closes the connection.
#[derive(actix::Message)]
#[rtype(result = "Chunks")]
pub(crate) struct Complete(pub Arc<Request>);

/// A reply as it arrives. It ends with `Chunk::Done` or with a failure.
pub(crate) type Chunks = BoxStream<'static, Result<Chunk, Failure>>;

/// Everything a model is given. Each request of a session extends the one before.
#[derive(Debug)]
pub(crate) struct Request {
    /// The name of a configured model.
    pub model: String,
    pub system: Arc<str>,
    pub tools: Arc<[Arc<ToolSpec>]>,
    /// Valid as it stands: no empty entry, every call answered, ids distinct, and the assistant never last.
    pub history: Vec<Arc<Entry>>,
}

/// A tool as a model is told of it.
#[derive(Debug)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema of an object.
    pub parameters: Value,
}

/// One message of a history.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    User(String),
    /// The arguments of each call are a JSON object. An interrupted reply has no `replay`.
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
        replay: Option<Replay>,
    },
    Tool {
        call_id: String,
        content: String,
        is_error: bool,
    },
}

impl Entry {
    pub fn bytes(&self) -> usize {
        match self {
            Self::User(text) | Self::Tool { content: text, .. } => text.len(),
            Self::Assistant { text, calls, .. } => {
                text.len() + calls.iter().map(|call| call.name.len() + call.arguments.len()).sum::<usize>()
            }
        }
    }
}

/// A piece of a reply.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Chunk {
    /// This many bytes came with nothing to show: keep-alives, or what the format keeps for the reply's end.
    Alive(usize),
    Text(String),
    Thinking(String),
    /// The reply's next call, with the start of its arguments. The id is the provider's, and may be blank or repeated.
    Call(ToolCall),
    /// More arguments for the reply's call at `index`, counted from 0 in the order of their `Call` chunks.
    Arguments {
        index: usize,
        fragment: String,
    },
    /// The reply is whole.
    Done {
        usage: Usage,
        replay: Option<Replay>,
    },
}

/// Why an attempt gave no whole reply.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// In the provider's own words where it gave any, and never holding a key.
    pub message: String,
}

/// What can be done about a failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FailureKind {
    /// Worth another attempt, no sooner than the provider asked.
    Passing {
        retry_after: Option<Duration>,
    },
    /// The history does not fit the model's context.
    Overflow,
    Final,
}
