//! One model call: its request, the chunks of its reply, and why it can fail.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use entity::Usage;
use entity::message::{Replay, ToolCall};
use entity::metadata::FinishReason;
use entity::run_error::Advice;
use futures::stream::BoxStream;
use protocol::content::{Content, Image, ToolResult};
use protocol::{EncodedText, ToolSpec};

/// A reply as it arrives. It ends with `Chunk::Done` or with a failure. Nothing is sent until it is polled, and dropping
/// it closes the connection.
pub type Chunks = BoxStream<'static, Result<Chunk, Failure>>;

/// Everything a model is given. Each request of a session extends the one before.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The name of a configured model.
    pub model: String,
    pub system: Arc<str>,
    pub tools: Arc<[Arc<ToolSpec>]>,
    /// Valid as it stands: no empty entry, every call answered, ids distinct, and the assistant never last.
    pub history: Vec<Arc<Entry>>,
    /// Those of the history's images that are to be sent. Any other becomes a note.
    pub images: Vec<Image>,
    /// In place of the model's own.
    pub reasoning_effort: Option<String>,
    /// The same for requests that begin alike, so that a provider can send them to the same cache.
    pub cache_key: Option<String>,
    pub priority: Priority,
}

/// One message of a history.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    User(Content),
    /// The arguments of each call are a JSON object. An interrupted reply has no `replay`.
    Assistant {
        text: EncodedText,
        calls: Vec<ToolCall>,
        replay: Option<Replay>,
    },
    Tool(ToolResult),
}

impl Entry {
    /// That of a user's message or a tool's result.
    pub fn content(&self) -> Option<&Content> {
        match self {
            Self::User(content) | Self::Tool(ToolResult { content, .. }) => Some(content),
            Self::Assistant { .. } => None,
        }
    }

    pub fn text(&self) -> &EncodedText {
        match self {
            Self::User(content) | Self::Tool(ToolResult { content, .. }) => &content.text,
            Self::Assistant { text, .. } => text,
        }
    }

    pub fn text_mut(&mut self) -> &mut EncodedText {
        match self {
            Self::User(content) | Self::Tool(ToolResult { content, .. }) => &mut content.text,
            Self::Assistant { text, .. } => text,
        }
    }

    /// How much of a context it fills, as bytes of text.
    pub fn bytes(&self) -> usize {
        match self {
            Self::User(content) | Self::Tool(ToolResult { content, .. }) => content.bytes(),
            Self::Assistant { text, calls, .. } => {
                text.len() + calls.iter().map(|call| call.name.len() + call.arguments.len()).sum::<usize>()
            }
        }
    }
}

/// Who goes first when calls wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The first call after a correction.
    Correction,
    Parent,
    #[default]
    Child,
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
    /// The tokens counted so far, which are spent even if the reply fails.
    Usage(Usage),
    /// The reply is whole.
    Done {
        usage: Usage,
        replay: Option<Replay>,
        /// Absent if it ended normally.
        finish_reason: Option<FinishReason>,
    },
}

/// Why an attempt gave no whole reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    /// In the provider's own words where it gave any, and never holding a key.
    pub message: String,
    /// The part of the message that the provider or the network gave, without our English around it.
    pub quote: Option<String>,
    /// What a user can do about it, once the runtime has given up.
    pub advice: Option<Advice>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), quote: None, advice: None }
    }

    pub fn with_advice(self, advice: Advice) -> Self {
        Self { advice: Some(advice), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.advice {
            None => f.write_str(&self.message),
            Some(advice) => write!(f, "{}. {advice}", self.message.trim_end().trim_end_matches('.')),
        }
    }
}

impl std::error::Error for Failure {}

/// Why an endpoint has turned a call away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Busy {
    /// This key makes too many calls, so fewer will do.
    RateLimited,
    /// It is overloaded or down, which says nothing about the rate that it takes once it is back.
    Unavailable,
}

/// What can be done about a failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// Worth another attempt, no sooner than the provider asked.
    Retryable {
        retry_after: Option<Duration>,
    },
    /// Every call to the endpoint should wait.
    Busy {
        cause: Busy,
        retry_after: Option<Duration>,
    },
    /// No response came: an outage if the endpoint has answered before, and otherwise perhaps a wrong address.
    Unreached,
    /// The provider has named a limit of the model's, which the next attempt keeps to.
    Adjusted,
    /// The request may succeed without this part.
    Refused(RequestPart),
    /// The history does not fit the model's context.
    Overflow,
    Permanent,
}

/// What a request can do without.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestPart {
    /// The reasoning of earlier replies.
    Reasoning,
    Images,
    /// The tool at this place in the request.
    Tool(usize),
}
