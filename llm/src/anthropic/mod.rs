//! Anthropic Messages: a reply is a list of blocks, each started and then filled by deltas.

mod request;

pub(crate) use request::max_tokens;
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::body::Body;
use crate::failure::is_error;
use crate::format::{Flow, Format, count, take, text};
use crate::replay::Layout;
use crate::reply::{ReplyBuilder, StopReason, add_part};
use crate::{Failure, Model, Request};

#[derive(Default)]
pub(super) struct Anthropic {
    /// Each with its index in the stream.
    blocks: Vec<(i64, Block)>,
    /// Input tokens that were neither read from the cache nor written to it.
    uncached: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "type")]
    kind: String,
    index: i64,
    delta: Delta,
    content_block: Value,
    message: Value,
    usage: Value,
    error: Value,
    // From a server that does not stream, the message is the event.
    content: Value,
    stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

enum Block {
    Text {
        bytes: usize,
    },
    Thinking {
        thinking: String,
        signature: String,
    },
    Redacted(Value),
    /// `input` is from the block's start, and counts only if no delta follows.
    Call {
        call: usize,
        input: Value,
    },
    /// The provider's own tools and their results.
    Other,
}

impl Format for Anthropic {
    const PATH: &str = "/messages";
    type Event = Event;

    fn new(_: &Request) -> Self {
        Self::default()
    }

    fn headers(url: &Url, key: Option<&str>) -> Vec<(&'static str, String)> {
        // Anthropic may deny new accounts an old version, while clouds and gateways may lack the new one.
        let version = if url.host_str() == Some("api.anthropic.com") { "2026-10-21" } else { "2023-06-01" };
        let key = key.map(|key| ("x-api-key", key.into()));
        [("anthropic-version", version.into())].into_iter().chain(key).collect()
    }

    fn write(model: &Model, request: &Request, body: &mut Body) {
        request::write(model, request, body);
    }

    fn read(&mut self, event: Event, reply: &mut ReplyBuilder) -> Result<Flow, Failure> {
        match event.kind.as_str() {
            "error" => return Ok(Flow::Error),
            _ if is_error(&event.error) => return Ok(Flow::Error),
            "message_start" => self.read_usage(&event.message["usage"], reply),
            "content_block_start" => self.start(event.index, event.content_block, reply)?,
            "content_block_delta" => {
                let place = match self.blocks.iter().rposition(|(index, _)| *index == event.index) {
                    Some(place) => place,
                    None => add_part(&mut self.blocks, (event.index, Block::Text { bytes: 0 }))?,
                };
                self.blocks[place].1.extend(event.delta, reply);
            }
            "message_delta" => {
                self.read_usage(&event.usage, reply);
                reply.stop_reason = event.delta.stop_reason.map(stop_reason).or(reply.stop_reason.take());
            }
            "message_stop" => return Ok(Flow::Last),
            "message" => {
                let blocks = if let Value::Array(blocks) = event.content { blocks } else { Vec::new() };
                for (index, block) in (0..).zip(blocks) {
                    self.start(index, block, reply)?;
                }
                self.read_usage(&event.usage, reply);
                reply.stop_reason = event.stop_reason.map(stop_reason);
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<Option<Value>, Failure> {
        let mut layout = Layout::default();
        for (_, block) in self.blocks.drain(..) {
            match block {
                Block::Text { bytes } => layout.text(bytes, None),
                Block::Thinking { thinking, signature } if !signature.is_empty() => {
                    layout.reasoning(json!({ "type": "thinking", "thinking": thinking, "signature": signature }));
                }
                Block::Redacted(block) => layout.reasoning(block),
                Block::Call { call, input } => {
                    layout.call();
                    if input.as_object().is_some_and(|input| !input.is_empty()) {
                        reply.whole_arguments(call, &input.to_string());
                    }
                }
                Block::Thinking { .. } | Block::Other => {}
            }
        }
        Ok(layout.into_replay())
    }
}

impl Anthropic {
    fn start(&mut self, index: i64, mut start: Value, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        let mut field = |name| text(take(&mut start, name));
        let first = Delta {
            text: Some(field("text")),
            thinking: Some(field("thinking")),
            signature: Some(field("signature")),
            ..Delta::default()
        };
        let mut block = match field("type").as_str() {
            "text" => Block::Text { bytes: 0 },
            "thinking" => Block::Thinking { thinking: String::new(), signature: String::new() },
            "redacted_thinking" => Block::Redacted(json!({ "type": "redacted_thinking", "data": field("data") })),
            "tool_use" => {
                let call = reply.call(field("id"), field("name"), String::new());
                Block::Call { call, input: take(&mut start, "input") }
            }
            _ => Block::Other,
        };
        block.extend(first, reply);
        add_part(&mut self.blocks, (index, block)).map(drop)
    }

    /// Each count is a running total, and a later event may leave it out.
    fn read_usage(&mut self, usage: &Value, reply: &mut ReplyBuilder) {
        let total = &mut reply.usage;
        for (field, kept) in [
            ("input_tokens", &mut self.uncached),
            ("cache_creation_input_tokens", &mut total.cache_write_tokens),
            ("cache_read_input_tokens", &mut total.cached_tokens),
            ("output_tokens", &mut total.completion_tokens),
        ] {
            *kept = count(&usage[field]).unwrap_or(*kept);
        }
        total.prompt_tokens =
            self.uncached.saturating_add(total.cache_write_tokens).saturating_add(total.cached_tokens);
    }
}

impl Block {
    fn extend(&mut self, delta: Delta, reply: &mut ReplyBuilder) {
        match self {
            Self::Text { bytes } => {
                let text = delta.text.unwrap_or_default();
                *bytes += text.len();
                reply.text(text);
            }
            Self::Thinking { thinking, signature } => {
                signature.extend(delta.signature);
                thinking.extend(delta.thinking.as_deref());
                reply.thinking(delta.thinking.unwrap_or_default());
            }
            Self::Call { call, .. } => reply.more_arguments(*call, delta.partial_json.unwrap_or_default()),
            Self::Redacted(_) | Self::Other => {}
        }
    }
}

fn stop_reason(reason: String) -> StopReason {
    match reason.as_str() {
        "max_tokens" => StopReason::TokenLimit,
        "model_context_window_exceeded" => StopReason::ContextFull,
        "refusal" => StopReason::Refused,
        "schema_enforcement_failed" => StopReason::Broken(reason),
        _ => StopReason::Natural,
    }
}
