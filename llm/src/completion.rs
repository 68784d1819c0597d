//! One model call: its request, the chunks of its reply, and why it can fail.

use std::sync::Arc;
use std::time::Duration;

use entity::Usage;
use entity::message::{Replay, ToolCall};
use futures::stream::BoxStream;
use protocol::ToolSpec;

/// A reply as it arrives. It ends with `Chunk::Done` or with a failure. Nothing is sent until it is polled, and dropping
/// it closes the connection.
pub type Chunks = BoxStream<'static, Result<Chunk, Failure>>;

/// Everything a model is given. Each request of a session extends the one before.
#[derive(Debug)]
pub struct Request {
    /// The name of a configured model.
    pub model: String,
    pub system: Arc<str>,
    pub tools: Arc<[Arc<ToolSpec>]>,
    /// Valid as it stands: no empty entry, every call answered, ids distinct, and the assistant never last.
    pub history: Vec<Arc<Entry>>,
}

/// One message of a history.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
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
pub enum Chunk {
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
pub struct Failure {
    pub kind: FailureKind,
    /// In the provider's own words where it gave any, and never holding a key.
    pub message: String,
}

/// What can be done about a failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// Worth another attempt, no sooner than the provider asked.
    Retryable {
        retry_after: Option<Duration>,
    },
    /// The history does not fit the model's context.
    Overflow,
    Permanent,
}
