//! Turns a transcript into the history that a model is sent, valid even where an imported transcript is not.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use entity::Role;
use entity::message::{self, ToolCall};
use entity::metadata::{CallStatus, CompactionCut, LeftOut, MessageImage};
use llm::{self, Entry};
use protocol::EncodedText;
use protocol::content::{Content, ToolResult};
use protocol::text::{excerpt, first_chars};
use serde_json::{Map, Value, json};
use workspace::mcp::names::{MAX_NAME_CHARS, plain};

const MAX_ID_BYTES: usize = 40;
/// Texts that each keep an allocation of their own leave holes between them, of a third as much again.
const PACK_BYTES: usize = 64 << 10;
/// A part of a message that is cut shorter than this says nothing.
pub(super) const SHORTEST_EXCERPT: usize = 200;

/// Only ever appended to between compactions and refusals, which prompt caches and thinking signatures need.
#[derive(Default)]
pub(super) struct History {
    pub items: Vec<Item>,
    /// The size of all the items.
    pub bytes: usize,
    pub refused_tools: Vec<String>,
    call_ids: HashSet<String>,
    /// The latest reply's calls that have no result yet: the stored id, and the one sent.
    unanswered: VecDeque<(String, String)>,
    invented_ids: usize,
    /// None of the items before this one is unread.
    read_items: usize,
    /// The texts of the items before this one are packed, and the rest have `loose_bytes`.
    packed_items: usize,
    loose_bytes: usize,
}

pub(super) struct Item {
    pub entry: Arc<Entry>,
    /// That of the message that it was made from.
    pub position: i64,
    /// A task, a correction or a user's message, rather than a notice.
    pub is_instruction: bool,
    pub is_hint: bool,
    /// A result, or a report on children, that no whole reply has followed yet.
    pub is_unread: bool,
}

impl History {
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.items.iter().map(|item| item.entry.clone()).collect()
    }

    pub fn has_images(&self) -> bool {
        self.items.iter().filter_map(|item| item.entry.content()).any(|content| !content.images.is_empty())
    }

    /// Whether some entry would lose a tenth of its size.
    pub fn gains_from_shortening(&self, max_bytes: usize) -> bool {
        self.items.iter().filter(|item| item.entry.bytes() > max_bytes).any(|item| {
            let mut entry = Entry::clone(&item.entry);
            shorten(&mut entry, max_bytes);
            entry.bytes() < item.entry.bytes() / 10 * 9
        })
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
        let blank = row.content.trim().is_empty() && images(row).next().is_none();
        if row.role == Role::Tool {
            return self.push_result(row);
        }
        while let Some((_, call_id)) = self.unanswered.pop_front() {
            self.add(Entry::Tool(ToolResult { call_id, content: "No result was kept.".into(), is_error: true }), row);
        }
        if let Some(cut) = metadata.and_then(|metadata| metadata.compaction.as_ref()) {
            return self.compact(cut, row);
        }
        if let Some(left_out) = metadata.and_then(|metadata| metadata.left_out.as_ref()) {
            return self.leave_out(left_out);
        }
        let entry = match (row.role, row.tool_calls.as_ref().map_or(&[][..], |calls| &calls.0)) {
            (_, []) if blank || metadata.is_some_and(|metadata| metadata.run_error || metadata.warning) => return,
            (Role::Assistant, calls) => Entry::Assistant {
                text: if blank { "" } else { &row.content }.into(),
                calls: calls.iter().map(|call| self.open(call)).collect(),
                replay: row.replay.clone(),
            },
            // The stored notice has words in Chinese, which clients match on.
            _ if metadata.is_some_and(|metadata| metadata.subagent_correction_interrupted) => {
                Entry::User("Interrupted by a correction".into())
            }
            _ => Entry::User(Content { text: (&row.content).into(), images: images(row).collect() }),
        };
        self.add(entry, row);
    }

    fn add(&mut self, entry: Entry, row: &message::Model) {
        let is_instruction = row.role == Role::User && matches!(entry, Entry::User(_));
        let metadata = row.metadata.as_ref();
        let is_report = metadata.is_some_and(|metadata| {
            !metadata.subagent_outcomes.is_empty() || metadata.steered.is_some() || metadata.rewound.is_some()
        });
        let is_unread = row.role == Role::Tool || is_report;
        let is_whole_reply =
            matches!(entry, Entry::Assistant { .. }) && !metadata.is_some_and(|metadata| metadata.interrupted);
        if is_whole_reply {
            for item in &mut self.items[self.read_items..] {
                item.is_unread = false;
            }
            self.read_items = self.items.len();
        }
        self.bytes += entry.bytes();
        self.loose_bytes += entry.text().len();
        self.items.push(Item {
            entry: Arc::new(entry),
            position: row.position.unwrap_or_default(),
            is_instruction,
            is_hint: metadata.is_some_and(|metadata| metadata.hint),
            is_unread,
        });
        if self.loose_bytes >= PACK_BYTES {
            self.pack();
        }
    }

    fn pack(&mut self) {
        let loose = self.items[self.packed_items..].iter_mut();
        EncodedText::pack(&mut Vec::from_iter(loose.map(|item| Arc::make_mut(&mut item.entry).text_mut())));
        (self.packed_items, self.loose_bytes) = (self.items.len(), 0);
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
        let text = if row.content.trim().is_empty() { "(no output)" } else { &row.content }.into();
        let content = Content { text, images: images(row).collect() };
        let is_error = row.metadata.as_ref().is_some_and(|metadata| metadata.status == Some(CallStatus::Error));
        self.add(Entry::Tool(ToolResult { call_id, content, is_error }), row);
    }

    fn compact(&mut self, cut: &CompactionCut, summary: &message::Model) {
        // The calls that it replaces are not loaded again, and their ids must not be invented a second time.
        self.invented_ids = self.invented_ids.max(summary.position.unwrap_or_default() as usize);
        let starts_tail = |item: &Item| Some(item.position) == cut.kept_from && !matches!(*item.entry, Entry::Tool(_));
        let mut tail = self.items.split_off(self.items.iter().position(starts_tail).unwrap_or(self.items.len()));
        self.items.retain(|item| item.is_instruction && cut.pinned.contains(&item.position));
        (self.read_items, self.packed_items) = (0, 0);
        self.add(Entry::User(summary.content.as_str().into()), summary);
        self.items.append(&mut tail);
        self.rewrite(|_| {});
    }

    fn leave_out(&mut self, left_out: &LeftOut) {
        match left_out {
            LeftOut::Reasoning => self.rewrite(|entry| {
                if let Entry::Assistant { replay, .. } = entry {
                    *replay = None;
                }
            }),
            LeftOut::Images => self.rewrite(|entry| {
                if let Entry::User(content) | Entry::Tool(ToolResult { content, .. }) = entry {
                    content.replace_images_with_notes();
                }
            }),
            LeftOut::Middle { max_bytes } => self.rewrite(|entry| shorten(entry, *max_bytes)),
            LeftOut::Tool { name } => {
                self.refused_tools.push(name.clone());
                self.rewrite(|_| {});
            }
        }
    }

    /// Changes the entries so far. Reasoning that is bound to what came before it is void from then on.
    fn rewrite(&mut self, change: impl Fn(&mut Entry)) {
        for item in &mut self.items {
            let entry = Arc::make_mut(&mut item.entry);
            change(entry);
            if let Entry::Assistant { replay, .. } = entry {
                replay.take_if(|replay| llm::is_bound_to_prefix(replay));
            }
        }
        self.bytes = self.items.iter().map(|item| item.entry.bytes()).sum();
        // Otherwise a text that stays would keep those that it was packed with.
        self.packed_items = 0;
        self.pack();
    }
}

fn images(row: &message::Model) -> impl Iterator<Item = entity::image::Info> {
    row.metadata.iter().flat_map(|metadata| &metadata.images).filter_map(|image| match image {
        MessageImage::Stored(info) => Some(info.clone()),
        MessageImage::Imported(_) => None,
    })
}

fn shorten(entry: &mut Entry, max_bytes: usize) {
    if entry.bytes() <= max_bytes {
        return;
    }
    match entry {
        Entry::User(content) | Entry::Tool(ToolResult { content, .. }) => {
            if content.bytes() - content.text.len() > max_bytes / 2 {
                content.replace_images_with_notes();
            }
            content.text = excerpt(&content.text.decode(), max_bytes - (content.bytes() - content.text.len())).into();
        }
        Entry::Assistant { text, calls, .. } => {
            let share = (max_bytes / (calls.len() + 1)).max(SHORTEST_EXCERPT);
            *text = excerpt(&text.decode(), share).into();
            for call in calls.iter_mut().filter(|call| call.arguments.len() > share) {
                // Arguments must stay a JSON object.
                call.arguments = json!({ "shortened": excerpt(&call.arguments, share / 2) }).to_string();
            }
        }
    }
}
