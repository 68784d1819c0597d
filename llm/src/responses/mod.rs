//! OpenAI Responses: a reply is a list of items, each streamed and then given whole.

mod request;

use entity::Usage;
use serde::Deserialize;
use serde_json::Value;

use crate::body::Body;
use crate::failure::is_error;
use crate::format::{Flow, Format, count, take, text};
use crate::replay::Layout;
use crate::reply::{ReplyBuilder, StopReason, add_part};
use crate::{Failure, Model, Request};

pub(super) struct Responses {
    items: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    #[serde(rename = "type")]
    kind: String,
    output_index: Option<i64>,
    item_id: Option<String>,
    summary_index: Option<i64>,
    delta: Value,
    arguments: Value,
    item: Value,
    response: Option<Box<Response>>,
    // From a server that does not stream, the response is the event.
    status: Value,
    output: Value,
    usage: Value,
    incomplete_details: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    status: Value,
    output: Value,
    usage: Value,
    incomplete_details: Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Call,
}

struct Item {
    kind: Kind,
    index: Option<i64>,
    id: Option<String>,
    /// How many bytes of its text have been passed on.
    shown: usize,
    /// A call's index in the reply.
    call: Option<usize>,
    /// What is replayed: a reasoning item whole, or a message's phase.
    kept: Value,
}

impl Format for Responses {
    const PATH: &str = "/responses";
    type Event = Event;

    fn new(_: &Request) -> Self {
        Self { items: Vec::new() }
    }

    fn write(model: &Model, request: &Request, body: &mut Body) {
        request::write(model, request, body);
    }

    fn read(&mut self, event: Event, reply: &mut ReplyBuilder) -> Result<Flow, Failure> {
        let (index, id) = (event.output_index, event.item_id.as_deref());
        match event.kind.strip_prefix("response.").unwrap_or(&event.kind) {
            "error" | "failed" => {
                reply.usage = event.response.map_or(reply.usage, |response| usage(&response.usage));
                return Ok(Flow::Error);
            }
            _ if is_error(&event.error) => return Ok(Flow::Error),
            stage @ ("output_text.delta" | "refusal.delta") => {
                reply.is_refusal |= stage == "refusal.delta";
                self.item(Kind::Message, index, id)?.show(text(event.delta), reply);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.item(Kind::Reasoning, index, id)?.show(text(event.delta), reply);
            }
            "reasoning_summary_part.added" if event.summary_index > Some(0) => reply.thinking("\n\n".into()),
            "function_call_arguments.delta" => {
                if let Some(call) = self.item(Kind::Call, index, id)?.call {
                    reply.more_arguments(call, text(event.delta));
                }
            }
            "function_call_arguments.done" => {
                if let Some(call) = self.item(Kind::Call, index, id)?.call {
                    reply.whole_arguments(call, &text(event.arguments));
                }
            }
            stage @ ("output_item.added" | "output_item.done") => {
                let Some(kind) = kind(&event.item) else { return Ok(Flow::More) };
                let item = self.item(kind, index, event.item["id"].as_str())?;
                if stage == "output_item.done" {
                    item.complete(event.item, reply);
                } else if kind == Kind::Call {
                    item.announce(&event.item, reply);
                }
            }
            stage @ ("completed" | "incomplete" | "done") => {
                return self.read_response(*event.response.unwrap_or_default(), stage, reply);
            }
            "" if event.output.is_array() => {
                let Event { status, output, usage, incomplete_details, .. } = event;
                return self.read_response(Response { status, output, usage, incomplete_details }, "", reply);
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(&mut self, _: &mut ReplyBuilder) -> Result<Option<Value>, Failure> {
        let mut layout = Layout::default();
        for item in self.items.drain(..) {
            match item.kind {
                Kind::Message => layout.text(item.shown, item.kept.as_str()),
                Kind::Call if item.call.is_some() => layout.call(),
                Kind::Call => return Err(Failure::retryable("The model's reply has a tool call with no name.")),
                Kind::Reasoning if item.kept.is_null() => {}
                Kind::Reasoning => layout.reasoning(item.kept),
            }
        }
        Ok(layout.into_replay())
    }
}

impl Responses {
    /// The item that an event is about. Some servers send no index, and some change the id at each event.
    fn item(&mut self, kind: Kind, index: Option<i64>, id: Option<&str>) -> Result<&mut Item, Failure> {
        let is_meant = |item: &Item| match (item.index.zip(index), item.id.as_deref().zip(id)) {
            (Some((one, other)), _) => one == other,
            (None, Some((one, other))) => one == other,
            (None, None) => true,
        };
        let place = match self.items.iter().rposition(|item| item.kind == kind && is_meant(item)) {
            Some(place) => place,
            None => add_part(&mut self.items, Item::new(kind, index, id))?,
        };
        Ok(&mut self.items[place])
    }

    fn read_response(&mut self, response: Response, stage: &str, reply: &mut ReplyBuilder) -> Result<Flow, Failure> {
        // The output repeats the streamed items in their order, and supplies whatever was not streamed.
        let mut next = [0; 3];
        let output = if let Value::Array(output) = response.output { output } else { Vec::new() };
        for whole in output {
            let Some(kind) = kind(&whole) else { continue };
            let place = match (next[kind as usize]..self.items.len()).find(|&place| self.items[place].kind == kind) {
                Some(place) => place,
                None => add_part(&mut self.items, Item::new(kind, None, None))?,
            };
            next[kind as usize] = place + 1;
            self.items[place].complete(whole, reply);
        }
        reply.usage = usage(&response.usage);
        let status = response.status.as_str().unwrap_or(stage);
        reply.stop_reason = Some(match (status, response.incomplete_details["reason"].as_str()) {
            ("failed", _) => return Ok(Flow::Error),
            ("completed" | "done", _) => StopReason::Natural,
            ("incomplete", Some("content_filter")) => StopReason::Filtered,
            ("incomplete", Some("max_output_tokens") | None) => StopReason::TokenLimit,
            (status, reason) => StopReason::Broken(reason.unwrap_or(status).into()),
        });
        Ok(Flow::Last)
    }
}

impl Item {
    fn new(kind: Kind, index: Option<i64>, id: Option<&str>) -> Self {
        Self { kind, index, id: id.map(Into::into), shown: 0, call: None, kept: Value::Null }
    }

    fn show(&mut self, text: String, reply: &mut ReplyBuilder) {
        self.shown += text.len();
        if self.kind == Kind::Message { reply.text(text) } else { reply.thinking(text) }
    }

    fn announce(&mut self, item: &Value, reply: &mut ReplyBuilder) {
        if self.call.is_none()
            && let Some(name) = item["name"].as_str().filter(|name| !name.is_empty())
        {
            self.call =
                Some(reply.call(item["call_id"].as_str().unwrap_or_default().into(), name.into(), String::new()));
        }
    }

    fn complete(&mut self, mut whole: Value, reply: &mut ReplyBuilder) {
        if self.kind == Kind::Call {
            self.announce(&whole, reply);
            if let Some(call) = self.call {
                reply.whole_arguments(call, whole["arguments"].as_str().unwrap_or_default());
            }
            return;
        }
        reply.is_refusal |= whole["content"].as_array().into_iter().flatten().any(|part| part["type"] == "refusal");
        if self.shown == 0 {
            let parts = ["summary", "content"].iter().filter_map(|field| whole[field].as_array()).flatten();
            self.show(parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect(), reply);
        }
        if !self.kept.is_null() {
            return;
        }
        let is_encrypted = whole["encrypted_content"].as_str().is_some_and(|content| !content.is_empty());
        match self.kind {
            Kind::Message => self.kept = take(&mut whole, "phase"),
            // An item with neither is only an id, which a provider that stores nothing cannot look up.
            _ if is_encrypted || whole["content"][0].is_object() => self.kept = whole,
            _ => {}
        }
    }
}

fn kind(item: &Value) -> Option<Kind> {
    match item["type"].as_str()? {
        "message" => Some(Kind::Message),
        "reasoning" => Some(Kind::Reasoning),
        "function_call" => Some(Kind::Call),
        _ => None,
    }
}

fn usage(usage: &Value) -> Usage {
    let tokens = |path| usage.pointer(path).and_then(count).unwrap_or(0);
    Usage {
        prompt_tokens: tokens("/input_tokens"),
        completion_tokens: tokens("/output_tokens"),
        cached_tokens: tokens("/input_tokens_details/cached_tokens"),
        cache_write_tokens: tokens("/input_tokens_details/cache_write_tokens"),
        ..Usage::default()
    }
}
