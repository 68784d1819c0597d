//! Reasoning that goes back to the model that made it, in its place among a reply's text and calls.

use std::borrow::Cow;

use entity::message::{Replay, ToolCall};
use protocol::EncodedText;
use serde_json::{Value, json};

use crate::Model;
use crate::format::fingerprint;

/// Names the maker of a replay. It is a digest because it is stored, and a URL can hold a key.
pub(crate) fn provider_id(model: &Model) -> String {
    fingerprint(&format!("{:?} {} {}", model.api, model.url.trim_end_matches('/'), model.model_id))
}

/// Whether a replay is void once the history before it changes. Those with a `Layout` hold signed or encrypted
/// thinking, which their providers do without. Chat Completions' providers require theirs back.
pub fn is_bound_to_prefix(replay: &Replay) -> bool {
    replay.data.is_array()
}

/// Tells which replays a model may be sent.
pub(crate) struct ReplayFilter(Option<String>);

impl ReplayFilter {
    pub fn to(model: &Model) -> Self {
        Self((model.echo_reasoning != Some(false)).then(|| provider_id(model)))
    }

    pub fn of<'a>(&self, replay: &'a Option<Replay>) -> &'a Value {
        match replay {
            Some(replay) if self.0.as_ref() == Some(&replay.provider) => &replay.data,
            _ => &Value::Null,
        }
    }
}

/// The order of a reply's parts, for formats that want it back. Text and calls are stored elsewhere, so only marked.
#[derive(Default)]
pub(crate) struct Layout {
    marks: Vec<Value>,
    matters: bool,
}

impl Layout {
    pub fn reasoning(&mut self, item: Value) {
        self.matters = true;
        self.marks.push(json!({ "reasoning": item }));
    }

    pub fn text(&mut self, bytes: usize, phase: Option<&str>) {
        self.matters |= phase.is_some();
        self.marks.push(json!({ "text": bytes, "phase": phase }));
    }

    pub fn call(&mut self) {
        self.marks.push("call".into());
    }

    pub fn into_replay(self) -> Option<Value> {
        self.matters.then_some(Value::Array(self.marks))
    }
}

/// One part of a stored reply.
pub(crate) enum Part<'a> {
    Reasoning(&'a Value),
    Text { text: Cow<'a, EncodedText>, phase: Option<&'a str> },
    Call(&'a ToolCall),
}

/// A stored reply in the order of its `layout`; without one, its text and then its calls.
///
/// Blank text and reasoning that leads to nothing are left out, since providers refuse both.
pub(crate) fn parts<'a>(text: &'a EncodedText, calls: &'a [ToolCall], layout: &'a Value) -> Vec<Part<'a>> {
    let mut calls = calls.iter().map(Part::Call);
    let (mut parts, mut text) = (Vec::new(), Some(Cow::Borrowed(text)));
    for mark in layout.as_array().into_iter().flatten() {
        if let Some(item) = mark.get("reasoning") {
            parts.push(Part::Reasoning(item));
        } else if let Some(bytes) = mark["text"].as_u64() {
            parts.extend(
                take_start(&mut text, bytes as usize).map(|text| Part::Text { text, phase: mark["phase"].as_str() }),
            );
        } else {
            parts.extend(calls.next());
        }
    }
    parts.extend(text.map(|text| Part::Text { text, phase: None }));
    parts.extend(calls);
    parts.retain(|part| !matches!(part, Part::Text { text, .. } if text.is_blank()));
    while matches!(parts.last(), Some(Part::Reasoning(_))) {
        parts.pop();
    }
    parts
}

/// All that is left, unless it can be split after `bytes`.
fn take_start<'a>(left: &mut Option<Cow<'a, EncodedText>>, bytes: usize) -> Option<Cow<'a, EncodedText>> {
    let decoded = left.as_ref().filter(|text| bytes < text.len()).map(|text| text.decode());
    let Some((start, rest)) = decoded.as_ref().and_then(|text| text.split_at_checked(bytes)) else {
        return left.take();
    };
    *left = Some(Cow::Owned(rest.into()));
    Some(Cow::Owned(start.into()))
}
