//! Sorts tool-call fragments into calls, where neither `index` nor `id` can be trusted alone.

use std::sync::Arc;

use protocol::ToolSpec;
use serde::Deserialize;
use serde_json::Value;

use super::arguments::Arguments;
use crate::Failure;
use crate::reply::{ReplyBuilder, add_part};

/// One entry of a delta's `tool_calls`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fragment {
    index: Value,
    id: Value,
    function: Option<Function>,
    extra_content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Function {
    name: Option<String>,
    arguments: Value,
}

impl Fragment {
    /// Numbers a call that came whole, and so continues no other.
    pub fn place(&mut self, index: usize) {
        self.index = index.into();
    }
}

impl From<Function> for Fragment {
    fn from(function: Function) -> Self {
        Self { function: Some(function), ..Self::default() }
    }
}

/// A fragment with each field as text, empty if it was missing.
struct Piece {
    index: String,
    id: String,
    name: String,
    arguments: String,
}

#[derive(Default)]
struct Call {
    index: String,
    id: String,
    name: String,
    arguments: Arguments,
    signature: Value,
    /// Its index in the reply, once its name is certain.
    announced: Option<usize>,
}

pub(super) struct Calls {
    calls: Vec<Call>,
    tools: Arc<[Arc<ToolSpec>]>,
}

impl Calls {
    pub fn new(tools: Arc<[Arc<ToolSpec>]>) -> Self {
        Self { calls: Vec::new(), tools }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn read(&mut self, fragment: Fragment, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        let function = fragment.function.unwrap_or_default();
        let piece = Piece {
            index: written(fragment.index),
            id: written(fragment.id),
            name: function.name.unwrap_or_default(),
            arguments: written(function.arguments),
        };
        let place = match self.continued_by(&piece) {
            Some(place) => place,
            None if piece.id.is_empty() && piece.name.is_empty() && piece.arguments.is_empty() => return Ok(()),
            None => add_part(&mut self.calls, Call { index: piece.index, ..Call::default() })?,
        };
        let call = &mut self.calls[place];
        if call.id.is_empty() {
            call.id = piece.id;
        }
        if !fragment.extra_content.is_null() {
            call.signature = fragment.extra_content;
        }
        if call.announced.is_none() {
            call.name = if piece.name.starts_with(&call.name) { piece.name } else { call.name.clone() + &piece.name };
        }
        let extends = call.arguments.push(&piece.arguments);
        let may_grow = |name: &str| self.tools.iter().any(|tool| tool.name != name && tool.name.starts_with(name));
        match call.announced {
            Some(index) if extends => reply.more_arguments(index, piece.arguments),
            Some(_) => {}
            None if call.name.is_empty() || (call.arguments.is_empty() && may_grow(&call.name)) => {}
            None => drop(call.announce(reply)),
        }
        Ok(())
    }

    /// The call that `piece` is more of, if any.
    fn continued_by(&self, piece: &Piece) -> Option<usize> {
        let at_index = |call: &Call| piece.index.is_empty() || call.index == piece.index;
        let by_id = self.calls.iter().rposition(|call| !piece.id.is_empty() && call.id == piece.id && at_index(call));
        if let Some(place) = by_id.or_else(|| self.calls.iter().rposition(at_index)) {
            let call = &self.calls[place];
            let is_name_piece = call.announced.is_none() && (piece.id.is_empty() || piece.id == call.id);
            return (is_name_piece || !call.is_followed_by(piece)).then_some(place);
        }
        // Some servers count fragments, not calls, so a new index with no name continues an open call.
        let last = self.calls.last()?;
        let is_anonymous = piece.name.is_empty() && (piece.id.is_empty() || piece.id == last.id);
        (is_anonymous && !last.arguments.is_closed()).then(|| self.calls.len() - 1)
    }

    /// Gives `reply` what was held back. Returns each call's `extra_content`, in the reply's order.
    pub fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<Vec<Value>, Failure> {
        let mut signatures = vec![Value::Null; self.calls.len()];
        for mut call in self.calls.drain(..) {
            if call.name.is_empty() && call.arguments.is_empty() {
                continue;
            }
            if call.name.is_empty() {
                return Err(Failure::retryable("The model's reply has a tool call with no name."));
            }
            let index = call.announced.unwrap_or_else(|| call.announce(reply));
            reply.whole_arguments(index, call.arguments.text());
            signatures[index] = call.signature;
        }
        Ok(signatures)
    }
}

impl Call {
    /// Whether `piece`, though it has this call's index or none, starts the next call.
    fn is_followed_by(&self, piece: &Piece) -> bool {
        if piece.name.is_empty() || self.name.is_empty() {
            return false;
        }
        if piece.name != self.name {
            return true;
        }
        let opens = piece.arguments.trim_start().starts_with('{');
        if !piece.id.is_empty() && !self.id.is_empty() && piece.id != self.id {
            // Some servers give each fragment a new id.
            return opens || piece.arguments.is_empty() || self.arguments.is_empty();
        }
        if piece.id.is_empty() && piece.index.is_empty() && self.id.is_empty() {
            return self.arguments.is_closed();
        }
        self.arguments.is_closed()
            && opens
            && piece.arguments != "{}"
            && !self.arguments.is_repeated_by(&piece.arguments)
    }

    fn announce(&mut self, reply: &mut ReplyBuilder) -> usize {
        *self.announced.insert(reply.call(self.id.clone(), self.name.clone(), self.arguments.certain().into()))
    }
}

/// A string as it is, and anything else as JSON: ids come as numbers too, and arguments as objects.
fn written(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}
