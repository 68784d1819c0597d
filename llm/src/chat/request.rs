//! Writes a Chat Completions request.

use serde::Serialize;
use serde_json::{Value, json};

use crate::format::Body;
use crate::replay::ReplayFilter;
use crate::{Entry, MaxTokensField, Model, Request};

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        content: Option<&'a str>,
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
        content: &'a str,
    },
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
    if let Some(effort) = &model.reasoning_effort {
        body.field("reasoning_effort", effort);
    }
}

fn messages<'a>(model: &Model, request: &'a Request) -> Vec<Message<'a>> {
    let echo = ReplayFilter::to(model);
    let always = model.echo_reasoning == Some(true);
    let mut wants_reasoning = always;
    let system = (!request.system.is_empty()).then(|| Message::System { content: &request.system });
    let history = request.history.iter().map(|entry| match &**entry {
        Entry::User(content) => Message::User { content },
        Entry::Tool { call_id, content, .. } => Message::Tool { tool_call_id: call_id, content },
        Entry::Assistant { text, calls, replay } => {
            let replay = echo.of(replay);
            let thought = replay["reasoning_content"].as_str();
            wants_reasoning |= thought.is_some();
            // Groq streams this field and then refuses it, so it goes back only on request.
            let reasoning = replay.get("reasoning").filter(|_| always);
            // DeepSeek and Kimi refuse a call with no reasoning, which is how an interrupted reply leaves it.
            let filler = (wants_reasoning && !calls.is_empty() && reasoning.is_none()).then_some(" ");
            let calls = calls.iter().enumerate().map(|(place, call)| Call {
                id: &call.id,
                function: Called { name: &call.name, arguments: &call.arguments },
                extra_content: &replay["calls"][place],
            });
            Message::Assistant {
                content: (!text.is_empty()).then_some(text),
                tool_calls: calls.collect(),
                reasoning_content: thought.or(filler),
                reasoning,
                reasoning_details: replay.get("reasoning_details"),
                extra_content: replay.get("extra_content"),
            }
        }
    });
    system.into_iter().chain(history).collect()
}
