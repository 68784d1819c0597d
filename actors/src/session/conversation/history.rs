//! Turns a transcript into the history that a model is sent, valid even where an imported transcript is not.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use entity::Role;
use entity::message::{self, ToolCall};
use serde_json::{Map, Value};

use crate::llm::Entry;

const MAX_ID_BYTES: usize = 40;

/// Only ever appended to, which prompt caches and thinking signatures need.
#[derive(Default)]
pub(super) struct History {
    entries: Vec<Arc<Entry>>,
    call_ids: HashSet<String>,
    /// The latest reply's calls that have no result yet: the stored id, and the one sent.
    unanswered: VecDeque<(String, String)>,
    invented_ids: usize,
}

impl History {
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.entries.clone()
    }

    /// The provider's id if it is usable and new, or else nine letters and digits, which every provider takes.
    pub fn usable_id(&mut self, proposed: &str, taken: impl Fn(&str) -> bool) -> String {
        let mut id = proposed.to_owned();
        let malformed =
            |id: &str| id.is_empty() || id.len() > MAX_ID_BYTES || !id.bytes().all(|b| b.is_ascii_graphic());
        while malformed(&id) || self.call_ids.contains(&id) || taken(&id) {
            self.invented_ids += 1;
            id = format!("c{:08}", self.invented_ids);
        }
        id
    }

    pub fn push(&mut self, row: &message::Model) {
        let flagged = |key: &str| row.metadata.as_ref().is_some_and(|metadata| metadata.get(key).is_some());
        let blank = row.content.trim().is_empty();
        if row.role == Role::Tool {
            return self.push_result(row);
        }
        for (_, call_id) in self.unanswered.drain(..) {
            self.entries.push(Arc::new(Entry::Tool { call_id, content: "No result was kept.".into(), is_error: true }));
        }
        let entry = match (row.role, row.tool_calls.as_ref().map_or(&[][..], |calls| &calls.0)) {
            (_, []) if blank || flagged("runError") => return,
            (Role::Assistant, calls) => Entry::Assistant {
                text: if blank { String::new() } else { row.content.clone() },
                calls: calls.iter().map(|call| self.open(call)).collect(),
                replay: row.replay.clone(),
            },
            _ => Entry::User(row.content.clone()),
        };
        self.entries.push(Arc::new(entry));
    }

    fn open(&mut self, call: &ToolCall) -> ToolCall {
        let id = self.usable_id(&call.id, |_| false);
        self.call_ids.insert(id.clone());
        self.unanswered.push_back((call.id.clone(), id.clone()));
        // Providers parse the arguments of earlier calls, and refuse the whole request over a malformed one.
        let sound = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
        ToolCall { id, name: call.name.clone(), arguments: if sound { call.arguments.clone() } else { "{}".into() } }
    }

    fn push_result(&mut self, row: &message::Model) {
        let answered = self.unanswered.iter().position(|(stored, _)| Some(stored) == row.tool_call_id.as_ref());
        let Some((_, call_id)) = answered.and_then(|index| self.unanswered.remove(index)) else { return };
        let content = if row.content.trim().is_empty() { "(no output)".into() } else { row.content.clone() };
        let is_error = row.metadata.as_ref().is_some_and(|metadata| metadata["status"] == "error");
        self.entries.push(Arc::new(Entry::Tool { call_id, content, is_error }));
    }
}
