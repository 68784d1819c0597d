//! Writes a Responses request, which carries the whole history and leaves nothing stored with the provider.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::format::{Body, portable_id};
use crate::replay::{Part, ReplayFilter, parts};
use crate::{Entry, Model, Request};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: &'a str,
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
        output: &'a str,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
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
    if model.echo_reasoning != Some(false) {
        body.field("include", ["reasoning.encrypted_content"]);
    }
    if let Some(tokens) = model.max_tokens {
        body.field("max_output_tokens", tokens);
    }
    if let Some(effort) = &model.reasoning_effort {
        body.field("reasoning", json!({ "effort": effort, "summary": "auto" }));
    }
}

fn items<'a>(model: &Model, request: &'a Request) -> Vec<Item<'a>> {
    let echo = ReplayFilter::to(model);
    let mut items = Vec::with_capacity(request.history.len());
    for entry in &request.history {
        match &**entry {
            Entry::User(content) => items.push(Item::Message { role: "user", content, phase: None }),
            Entry::Tool { call_id, content, .. } => {
                items.push(Item::FunctionCallOutput { call_id: portable_id(call_id), output: content });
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
            Part::Text { text, phase } => Self::Message { role: "assistant", content: text, phase },
            Part::Call(call) => {
                Self::FunctionCall { call_id: portable_id(&call.id), name: &call.name, arguments: &call.arguments }
            }
        }
    }
}
