//! Writes an Anthropic Messages request.

use std::borrow::Cow;
use std::sync::LazyLock;

use protocol::EncodedText;
use protocol::content::{self, Base64, Content, ToolResult};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::body::Body;
use crate::format::{TextOrParts, portable_id};
use crate::learned::RequestLimits;
use crate::replay::{Part, ReplayFilter, parts};
use crate::{Entry, Model, Request};

/// The API has no default of its own.
const DEFAULT_MAX_TOKENS: u32 = 32_000;
/// What is left for the answer, at least, when a thinking budget raises the default.
const ANSWER_TOKENS: u32 = 8192;

#[derive(Serialize)]
struct Message<'a> {
    role: Role,
    content: Vec<Marked<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Assistant,
}

/// A block, and whether the provider is to cache the request up to its end.
#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Cache>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Cache {
    Ephemeral,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: Cow<'a, EncodedText>,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: TextOrParts<'a, Block<'a>>,
        is_error: bool,
    },
    #[serde(untagged)]
    Thinking(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: Base64<'a>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

pub(super) fn write(model: &Model, request: &Request, body: &mut Body) {
    body.field("max_tokens", max_tokens(model, model.learned.get().limits));
    if !request.system.trim().is_empty() {
        // Sibling children share this much.
        let block = Block::Text { text: Cow::Owned((&*request.system).into()) };
        body.field("system", [Marked { block, cache_control: Some(Cache::Ephemeral) }]);
    }
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    body.list("tools", tools);
    let messages = messages(model, request);
    let effort = request.reasoning_effort.as_ref().or(model.reasoning_effort.as_ref());
    match (model.thinking_budget, effort) {
        (Some(_), _) if is_in_turn_without_thinking(&messages) => {}
        (Some(budget), _) => body.field("thinking", json!({ "type": "enabled", "budget_tokens": budget })),
        (None, Some(_)) => body.field("thinking", json!({ "type": "adaptive", "display": "summarized" })),
        (None, None) => {}
    }
    if let Some(effort) = effort {
        body.field("output_config", json!({ "effort": effort }));
    }
    body.field("messages", messages);
}

pub(crate) fn max_tokens(model: &Model, limits: RequestLimits) -> u32 {
    let default = DEFAULT_MAX_TOKENS.max(model.thinking_budget.unwrap_or(0).saturating_add(ANSWER_TOKENS));
    model.max_tokens.or(limits.max_tokens).unwrap_or(default)
}

fn messages<'a>(model: &Model, request: &'a Request) -> Vec<Message<'a>> {
    let echo = ReplayFilter::to(model);
    let mut messages: Vec<Message> = Vec::new();
    // Roles must alternate, and all the results of one reply must be in one message.
    let mut add = |role, block| {
        let block = Marked { block, cache_control: None };
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.push(block),
            _ => messages.push(Message { role, content: vec![block] }),
        }
    };
    for entry in &request.history {
        match &**entry {
            Entry::User(content) => {
                for part in not_blank(content).parts(&request.images) {
                    add(Role::User, part.into());
                }
            }
            Entry::Tool(ToolResult { call_id, content, is_error }) => {
                let (tool_use_id, content) = (portable_id(call_id), TextOrParts::of(not_blank(content), request));
                add(Role::User, Block::ToolResult { tool_use_id, content, is_error: *is_error });
            }
            Entry::Assistant { text, calls, replay } => {
                for part in parts(text, calls, echo.of(replay)) {
                    add(Role::Assistant, part.into());
                }
            }
        }
    }
    // The last mark writes the cache. The one before finds what the previous request wrote, however far back.
    let from_user = messages.iter_mut().rev().filter(|message| message.role == Role::User);
    for last in from_user.take(2).filter_map(|message| message.content.last_mut()) {
        last.cache_control = Some(Cache::Ephemeral);
    }
    messages
}

/// Under a thinking budget, a turn of tool calls must have begun with thinking, which an interrupted one has lost.
fn is_in_turn_without_thinking(messages: &[Message]) -> bool {
    let opens_turn =
        |message: &Message| message.role == Role::User && !matches!(message.content[0].block, Block::ToolResult { .. });
    let first_reply = messages.iter().rposition(opens_turn).and_then(|place| messages.get(place + 1));
    first_reply.is_some_and(|reply| !matches!(reply.content[0].block, Block::Thinking(_)))
}

/// Text of white space alone is refused.
fn not_blank(content: &Content) -> &Content {
    static BLANK: LazyLock<Content> = LazyLock::new(|| "(blank)".into());
    if content.text.is_blank() && content.images.is_empty() { &BLANK } else { content }
}

impl<'a> From<content::Part<'a>> for Block<'a> {
    fn from(part: content::Part<'a>) -> Self {
        match part {
            content::Part::Text(text) => Self::Text { text },
            content::Part::Image(image) => {
                Self::Image { source: Source { media_type: &image.info.media_type, data: Base64(&image.data) } }
            }
        }
    }
}

impl<'a> From<Part<'a>> for Block<'a> {
    fn from(part: Part<'a>) -> Self {
        match part {
            Part::Reasoning(block) => Self::Thinking(block),
            Part::Text { text, .. } => Self::Text { text },
            Part::Call(call) => {
                let input = serde_json::from_str(&call.arguments).unwrap_or(RawValue::NULL);
                Self::ToolUse { id: portable_id(&call.id), name: &call.name, input }
            }
        }
    }
}
