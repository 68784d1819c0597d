//! Gathers a Chat Completions reply's reasoning, under whichever names it comes, to be sent back under the same.

use serde_json::{Map, Value};

/// The fields of a `reasoning_details` item that arrive in pieces.
const STREAMED: [&str; 3] = ["text", "summary", "signature"];

#[derive(Default)]
pub(super) struct Reasoning {
    content: String,
    plain: String,
    details: Vec<Map<String, Value>>,
    extra: Value,
}

impl Reasoning {
    /// Keeps one delta's fields, and returns the thinking to show. Fields that come together say the same thing.
    pub fn read(&mut self, content: String, plain: String, details: Vec<Value>, extra: Value) -> String {
        let in_details =
            || details.iter().filter_map(|item| item["text"].as_str().or(item["summary"].as_str())).collect();
        self.content.push_str(&content);
        self.plain.push_str(&plain);
        let shown = [content, plain].into_iter().find(|text| !text.is_empty()).unwrap_or_else(in_details);
        for item in details {
            if let Value::Object(item) = item {
                self.add_detail(item);
            }
        }
        if !extra.is_null() {
            self.extra = extra;
        }
        shown
    }

    fn add_detail(&mut self, piece: Map<String, Value>) {
        let Some(item) = self.details.last_mut().filter(|item| continues(item, &piece)) else {
            return self.details.push(piece);
        };
        for (field, value) in piece {
            match (item.get_mut(&field), value) {
                (Some(Value::String(text)), Value::String(more)) if STREAMED.contains(&field.as_str()) => {
                    text.push_str(&more);
                }
                (Some(_), Value::Null) => {}
                (_, value) => drop(item.insert(field, value)),
            }
        }
    }

    /// `signatures` holds each call's `extra_content`.
    pub fn into_replay(self, signatures: Vec<Value>) -> Option<Value> {
        let mut replay = Map::new();
        let mut keep = |field: &str, is_there: bool, value: Value| {
            if is_there {
                replay.insert(field.into(), value);
            }
        };
        keep("reasoning", self.content.is_empty() && !self.plain.is_empty(), self.plain.into());
        keep("reasoning_content", !self.content.is_empty(), self.content.into());
        keep("reasoning_details", !self.details.is_empty(), self.details.into());
        keep("extra_content", !self.extra.is_null(), self.extra);
        keep("calls", signatures.iter().any(|signature| !signature.is_null()), signatures.into());
        (!replay.is_empty()).then_some(replay.into())
    }
}

/// Whether `piece` is more of `item`. An encrypted item comes whole, and words after a signature start another.
fn continues(item: &Map<String, Value>, piece: &Map<String, Value>) -> bool {
    let has = |map: &Map<String, Value>, field| map.get(field).and_then(Value::as_str).is_some_and(|s| !s.is_empty());
    let agree = |field| match (item.get(field), piece.get(field)) {
        (Some(one), Some(other)) => one == other || one.is_null() || other.is_null(),
        _ => true,
    };
    let starts_another = has(piece, "data") || (has(item, "signature") && has(piece, "text"));
    !starts_another && ["type", "index", "id"].into_iter().all(agree)
}
