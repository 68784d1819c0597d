//! Writes a Chat Completions request.

use std::borrow::Cow;
use std::sync::LazyLock;

use entity::message::ToolCall;
use protocol::EncodedText;
use protocol::content::{DataUrl, Part, ToolResult};
use serde::Serialize;
use serde_json::{Value, json};

use crate::body::Body;
use crate::format::TextOrParts;
use crate::replay::ReplayFilter;
use crate::{Entry, MaxTokensField, Model, Request};

/// Stands between two messages that the provider does not take one after the other.
static ACKNOWLEDGEMENT: LazyLock<EncodedText> = LazyLock::new(|| "(Noted.)".into());
static ONLY_IMAGES: LazyLock<EncodedText> = LazyLock::new(|| "(an image)".into());
const IMAGES_FOLLOW: &str = "The images of the tool results above follow. They are not from the user.";

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: TextOrParts<'a, Input<'a>>,
    },
    Assistant {
        content: Option<&'a EncodedText>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning: Option<&'a Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<&'a Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        extra_content: Option<&'a Value>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Cow<'a, EncodedText>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Input<'a> {
    Text { text: Cow<'a, EncodedText> },
    ImageUrl { image_url: ImageUrl<'a> },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Called<'a>,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: &'a Value,
}

#[derive(Serialize)]
struct Called<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Offered<'a>,
}

#[derive(Serialize)]
struct Offered<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

pub(super) fn write(model: &Model, request: &Request, body: &mut Body) {
    body.field("messages", messages(model, request));
    let tools = request.tools.iter().map(|tool| Tool {
        function: Offered { name: &tool.name, description: &tool.description, parameters: &tool.parameters },
    });
    body.list("tools", tools);
    if model.stream_options != Some(false) {
        body.field("stream_options", json!({ "include_usage": true }));
    }
    match (model.max_tokens, model.max_tokens_field) {
        (Some(tokens), MaxTokensField::MaxTokens) => body.field("max_tokens", tokens),
        (Some(tokens), MaxTokensField::MaxCompletionTokens) => body.field("max_completion_tokens", tokens),
        (None, _) => {}
    }
    if let Some(effort) = request.reasoning_effort.as_ref().or(model.reasoning_effort.as_ref()) {
        body.field("reasoning_effort", effort);
    }
    // Many servers that imitate OpenAI refuse a field that they do not know.
    if let Some(key) = request.cache_key.as_ref().filter(|_| model.url.starts_with("https://api.openai.com/")) {
        body.field("prompt_cache_key", key);
    }
}

fn messages<'a>(model: &Model, request: &'a Request) -> Vec<Message<'a>> {
    let echo = ReplayFilter::to(model);
    let always = model.echo_reasoning == Some(true);
    let has_reasoning = |entry: &Entry| matches!(entry, Entry::Assistant { replay, .. } if echo.of(replay)["reasoning_content"].is_string());
    let limits = model.learned.get().limits;
    let wanted = model.echo_reasoning.or(limits.wants_reasoning_content);
    let wants_reasoning = wanted.unwrap_or_else(|| request.history.iter().any(|entry| has_reasoning(entry)));
    let alternates = limits.wants_alternating_roles || model.url.contains(".mistral.ai/");

    let mut messages = Vec::with_capacity(request.history.len() + 1);
    messages.extend((!request.system.is_empty()).then(|| Message::System { content: &request.system }));
    let add_user = |messages: &mut Vec<_>, content| {
        if alternates && matches!(messages.last(), Some(Message::User { .. } | Message::Tool { .. })) {
            messages.push(assistant(&ACKNOWLEDGEMENT, &[], &Value::Null, wants_reasoning, false));
        }
        messages.push(Message::User { content });
    };
    // A tool's message takes only text, and nothing may come between the results of one reply.
    for entries in request.history.chunk_by(|one, next| matches!((&**one, &**next), (Entry::Tool(_), Entry::Tool(_)))) {
        let mut images = Vec::new();
        for entry in entries {
            match &**entry {
                Entry::User(content) => add_user(&mut messages, TextOrParts::of(content, request)),
                Entry::Assistant { text, calls, replay } => {
                    messages.push(assistant(text, calls, echo.of(replay), wants_reasoning, always));
                }
                Entry::Tool(ToolResult { call_id, content, .. }) => {
                    let mut text = Cow::Borrowed(&*ONLY_IMAGES);
                    for part in content.parts(&request.images) {
                        match part {
                            Part::Text(words) => text = words,
                            Part::Image(_) => images.push(part.into()),
                        }
                    }
                    messages.push(Message::Tool { tool_call_id: call_id, content: text });
                }
            }
        }
        if !images.is_empty() {
            images.insert(0, Input::Text { text: Cow::Owned(IMAGES_FOLLOW.into()) });
            add_user(&mut messages, TextOrParts::Parts(images));
        }
    }
    messages
}

fn assistant<'a>(
    text: &'a EncodedText,
    calls: &'a [ToolCall],
    replay: &'a Value,
    wants_reasoning: bool,
    always: bool,
) -> Message<'a> {
    // Groq streams this field and then refuses it, so it goes back only on request.
    let reasoning = replay.get("reasoning").filter(|_| always);
    // DeepSeek and Kimi refuse a reply with no reasoning, which is how an interruption leaves it.
    let filler = (wants_reasoning && reasoning.is_none()).then_some(" ");
    let calls = calls.iter().enumerate().map(|(place, call)| Call {
        id: &call.id,
        function: Called { name: &call.name, arguments: &call.arguments },
        extra_content: &replay["calls"][place],
    });
    Message::Assistant {
        content: (!text.is_empty()).then_some(text),
        tool_calls: calls.collect(),
        reasoning_content: replay["reasoning_content"].as_str().filter(|_| wants_reasoning).or(filler),
        reasoning,
        reasoning_details: replay.get("reasoning_details"),
        extra_content: replay.get("extra_content"),
    }
}

impl<'a> From<Part<'a>> for Input<'a> {
    fn from(part: Part<'a>) -> Self {
        match part {
            Part::Text(text) => Self::Text { text },
            Part::Image(image) => Self::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } },
        }
    }
}
