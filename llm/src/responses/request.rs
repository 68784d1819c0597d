//! Writes a Responses request, which carries the whole history and leaves nothing stored with the provider.

use std::borrow::Cow;

use protocol::EncodedText;
use protocol::content::{self, DataUrl, ToolResult};
use serde::Serialize;
use serde_json::Value;

use crate::body::Body;
use crate::format::{TextOrParts, portable_id};
use crate::replay::{Part, ReplayFilter, parts};
use crate::{Entry, Model, Request};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: TextOrParts<'a, Input<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: TextOrParts<'a, Input<'a>>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Input<'a> {
    #[serde(rename = "input_text")]
    Text { text: Cow<'a, EncodedText> },
    #[serde(rename = "input_image")]
    Image { image_url: DataUrl<'a>, detail: &'static str },
}

#[derive(Serialize)]
struct Reasoning<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Strict is the default here, and would make every optional argument a required one.
    strict: bool,
}

pub(super) fn write(model: &Model, request: &Request, body: &mut Body) {
    if !request.system.is_empty() {
        body.field("instructions", &*request.system);
    }
    body.field("input", items(model, request));
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    body.list("tools", tools);
    body.field("store", false);
    let limits = model.learned.get().limits;
    if model.echo_reasoning != Some(false) && !limits.refuses_encrypted_reasoning {
        body.field("include", ["reasoning.encrypted_content"]);
    }
    if let Some(tokens) = model.max_tokens {
        body.field("max_output_tokens", tokens);
    }
    let effort = request.reasoning_effort.as_ref().or(model.reasoning_effort.as_ref());
    // Without summaries, a model that thinks for minutes looks dead.
    let summary = (!limits.refuses_reasoning_summaries).then_some("auto");
    if effort.is_some() || summary.is_some() {
        body.field("reasoning", Reasoning { effort, summary });
    }
    if let Some(key) = &request.cache_key {
        body.field("prompt_cache_key", key);
    }
}

fn items<'a>(model: &Model, request: &'a Request) -> Vec<Item<'a>> {
    let echo = ReplayFilter::to(model);
    let mut items = Vec::with_capacity(request.history.len());
    for entry in &request.history {
        match &**entry {
            Entry::User(content) => {
                items.push(Item::Message { role: "user", content: TextOrParts::of(content, request), phase: None })
            }
            Entry::Tool(ToolResult { call_id, content, .. }) => {
                items.push(Item::FunctionCallOutput {
                    call_id: portable_id(call_id),
                    output: TextOrParts::of(content, request),
                });
            }
            Entry::Assistant { text, calls, replay } => {
                items.extend(parts(text, calls, echo.of(replay)).into_iter().map(Item::from));
            }
        }
    }
    items
}

impl<'a> From<Part<'a>> for Item<'a> {
    fn from(part: Part<'a>) -> Self {
        match part {
            Part::Reasoning(item) => Self::Reasoning(item),
            Part::Text { text, phase } => Self::Message { role: "assistant", content: TextOrParts::Text(text), phase },
            Part::Call(call) => {
                Self::FunctionCall { call_id: portable_id(&call.id), name: &call.name, arguments: &call.arguments }
            }
        }
    }
}

impl<'a> From<content::Part<'a>> for Input<'a> {
    fn from(part: content::Part<'a>) -> Self {
        match part {
            content::Part::Text(text) => Self::Text { text },
            content::Part::Image(image) => Self::Image { image_url: DataUrl(image), detail: "auto" },
        }
    }
}
