//! Tests of the adapters, and what they share: a request to send and a reply put back together.

mod chat_streams;
mod diagnoses;
mod every_api;
mod failures;
mod mock;
mod other_streams;
mod real_model;
mod sending;
mod switches;
mod vendors;

use std::sync::Arc;

use bytes::Bytes;
use entity::Usage;
use entity::message::{Replay, ToolCall};
use entity::metadata::FinishReason;
use protocol::ToolSpec;
use protocol::content::{Content, Image, ToolResult};
use serde_json::{Value, json};

use crate::body::Body;
use crate::format::Format;
use crate::reader::Reader;
use crate::{Api, Busy, Chunk, Entry, Failure, FailureKind, Model, Request};

const RETRYABLE: FailureKind = FailureKind::Retryable { retry_after: None };
const RATE_LIMITED: FailureKind = FailureKind::Busy { cause: Busy::RateLimited, retry_after: None };
const UNAVAILABLE: FailureKind = FailureKind::Busy { cause: Busy::Unavailable, retry_after: None };

fn model() -> Model {
    Model::new("main", Api::Chat, "http://model.test/v1")
}

fn request(history: &[Entry]) -> Request {
    let tool = |name: &str| {
        let parameters = json!({ "type": "object", "properties": { "path": { "type": "string" } } });
        Arc::new(ToolSpec { name: name.into(), description: "A tool.".into(), parameters })
    };
    let shown = history.iter().filter_map(Entry::content).flat_map(|content| &content.images);
    let images = shown.filter(|info| info.id == "loaded").map(|info| image(&info.id)).collect();
    let history = history.iter().cloned().map(Arc::new).collect();
    Request {
        model: "main".into(),
        system: "Be brief.".into(),
        tools: [tool("read"), tool("list")].into(),
        history,
        images,
        ..Request::default()
    }
}

fn image(id: &str) -> Image {
    let info = entity::image::Info { id: id.into(), media_type: "image/png".into(), width: 8, height: 6, bytes: 3 };
    Image { info, data: Bytes::from_static(b"PNG") }
}

/// Only the image called `loaded` is ever in a request.
fn with_image(text: &str, id: &str) -> Content {
    Content { text: text.into(), images: vec![image(id).info] }
}

fn user(text: &str) -> Entry {
    Entry::User(text.into())
}

fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }
}

fn result(call_id: &str, content: &str) -> Entry {
    Entry::Tool(ToolResult { call_id: call_id.into(), content: content.into(), is_error: false })
}

/// A reply that was stopped, and so has no replay.
fn interrupted(text: &str, calls: &[ToolCall]) -> Entry {
    Entry::Assistant { text: text.into(), calls: calls.into(), replay: None }
}

/// Data lines, one event for each value.
fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// A whole reply.
#[derive(Debug, Default, PartialEq)]
struct WholeReply {
    text: String,
    thinking: String,
    calls: Vec<ToolCall>,
    usage: Usage,
    replay: Option<Replay>,
    finish_reason: Option<FinishReason>,
}

impl WholeReply {
    fn from_chunks(chunks: impl IntoIterator<Item = Result<Chunk, Failure>>) -> Result<Self, Failure> {
        let mut reply = Self::default();
        for chunk in chunks {
            match chunk? {
                Chunk::Alive(_) | Chunk::Usage(_) => {}
                Chunk::Text(text) => reply.text += &text,
                Chunk::Thinking(text) => reply.thinking += &text,
                Chunk::Call(call) => reply.calls.push(call),
                Chunk::Arguments { index, fragment } => reply.calls[index].arguments += &fragment,
                Chunk::Done { usage, replay, finish_reason } => {
                    return Ok(Self { usage, replay, finish_reason, ..reply });
                }
            }
        }
        panic!("the chunks ended with neither Done nor a failure");
    }

    fn entry(&self) -> Entry {
        Entry::Assistant { text: (&self.text).into(), calls: self.calls.clone(), replay: self.replay.clone() }
    }
}

/// Reads a body in pieces of `size` bytes.
fn read_in<F: Format>(body: &str, size: usize) -> Result<WholeReply, Failure> {
    let mut reader = Reader::<F>::new(&model(), &request(&[]));
    let mut is_whole = false;
    for piece in body.as_bytes().chunks(size) {
        is_whole = is_whole || reader.push(Bytes::copy_from_slice(piece))?;
    }
    if !is_whole {
        reader.end()?;
    }
    WholeReply::from_chunks(std::iter::from_fn(|| reader.next_chunk().map(Ok)))
}

/// Reads a body, and checks that it does not matter where the network cuts it.
fn read<F: Format>(body: &str) -> Result<WholeReply, Failure> {
    let whole = read_in::<F>(body, usize::MAX);
    for size in [1, 7] {
        assert_eq!(read_in::<F>(body, size), whole, "in pieces of {size}: {body}");
    }
    whole
}

fn written<F: Format>(model: &Model, history: &[Entry]) -> Value {
    serde_json::from_slice(&Body::of(model, &request(history), F::write).concat()).unwrap()
}
