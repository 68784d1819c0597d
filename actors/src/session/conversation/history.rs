//! Turns a transcript into the history that a model is sent, valid even where an imported transcript is not.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use entity::Role;
use entity::message::{self, ToolCall};
use entity::metadata::{CallStatus, CompactionCut};
use llm::{self, Entry};
use protocol::text::first_chars;
use serde_json::{Map, Value};
use workspace::mcp::names::{MAX_NAME_CHARS, plain};

const MAX_ID_BYTES: usize = 40;

/// Only ever appended to between compactions, which prompt caches and thinking signatures need.
#[derive(Default)]
pub(super) struct History {
    pub items: Vec<Item>,
    /// The size of all the items.
    pub bytes: usize,
    call_ids: HashSet<String>,
    /// The latest reply's calls that have no result yet: the stored id, and the one sent.
    unanswered: VecDeque<(String, String)>,
    invented_ids: usize,
}

pub(super) struct Item {
    pub entry: Arc<Entry>,
    /// That of the message that it was made from.
    pub position: i64,
    /// A task, a correction or a user's message, rather than a notice.
    pub is_instruction: bool,
}

impl History {
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.items.iter().map(|item| item.entry.clone()).collect()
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
        let metadata = row.metadata.as_ref();
        let blank = row.content.trim().is_empty();
        if row.role == Role::Tool {
            return self.push_result(row);
        }
        while let Some((_, call_id)) = self.unanswered.pop_front() {
            self.add(Entry::Tool { call_id, content: "No result was kept.".into(), is_error: true }, row);
        }
        if let Some(cut) = metadata.and_then(|metadata| metadata.compaction.as_ref()) {
            return self.compact(cut, row);
        }
        let entry = match (row.role, row.tool_calls.as_ref().map_or(&[][..], |calls| &calls.0)) {
            (_, []) if blank || metadata.is_some_and(|metadata| metadata.run_error || metadata.warning) => return,
            (Role::Assistant, calls) => Entry::Assistant {
                text: if blank { String::new() } else { row.content.clone() },
                calls: calls.iter().map(|call| self.open(call)).collect(),
                replay: row.replay.clone(),
            },
            _ => Entry::User(row.content.clone()),
        };
        self.add(entry, row);
    }

    fn add(&mut self, entry: Entry, row: &message::Model) {
        let is_instruction = row.role == Role::User && matches!(entry, Entry::User(_));
        self.bytes += entry.bytes();
        self.items.push(Item { entry: Arc::new(entry), position: row.position.unwrap_or_default(), is_instruction });
    }

    fn open(&mut self, call: &ToolCall) -> ToolCall {
        let id = self.usable_id(&call.id, |_| false);
        self.call_ids.insert(id.clone());
        self.unanswered.push_back((call.id.clone(), id.clone()));
        // Providers parse the arguments of earlier calls, and refuse the whole request over a malformed one.
        let sound = serde_json::from_str::<Map<String, Value>>(&call.arguments).is_ok();
        // They do the same over a name that a model has made up, such as `functions.shell`.
        let name = plain(first_chars(&call.name, MAX_NAME_CHARS));
        ToolCall { id, name, arguments: if sound { call.arguments.clone() } else { "{}".into() } }
    }

    fn push_result(&mut self, row: &message::Model) {
        let answered = self.unanswered.iter().position(|(stored, _)| Some(stored) == row.tool_call_id.as_ref());
        let Some((_, call_id)) = answered.and_then(|index| self.unanswered.remove(index)) else { return };
        let content = if row.content.trim().is_empty() { "(no output)".into() } else { row.content.clone() };
        let is_error = row.metadata.as_ref().is_some_and(|metadata| metadata.status == Some(CallStatus::Error));
        self.add(Entry::Tool { call_id, content, is_error }, row);
    }

    fn compact(&mut self, cut: &CompactionCut, summary: &message::Model) {
        let starts_tail =
            |item: &Item| Some(item.position) == cut.kept_from && !matches!(*item.entry, Entry::Tool { .. });
        let mut tail = self.items.split_off(self.items.iter().position(starts_tail).unwrap_or(self.items.len()));
        for item in &mut tail {
            if let Entry::Assistant { replay, .. } = Arc::make_mut(&mut item.entry) {
                replay.take_if(|replay| llm::is_bound_to_prefix(replay));
            }
        }
        self.items.retain(|item| item.is_instruction && cut.pinned.contains(&item.position));
        self.add(Entry::User(summary.content.clone()), summary);
        self.items.append(&mut tail);
        self.bytes = self.items.iter().map(|item| item.entry.bytes()).sum();
    }
}
