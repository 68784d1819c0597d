//! Appends messages to a session's transcript, and remembers what later decisions need of them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use entity::file_change::{self, References};
use entity::metadata::{FinishReason, MessageImage};
use entity::warning::Warning;
use entity::{MessageId, Role, image, message};
use protocol::content::Image;
use protocol::wire::Event;
use store::Write;

use super::Conversation;
use super::endings::Unfinished;
use super::history::History;
use crate::session::step::Step;
use crate::tools;

/// Past it, the warnings about a project are only counted.
const SHOWN_WARNINGS: usize = 20;

#[derive(Default)]
pub(super) struct Transcript {
    pub history: History,
    pub last: Option<MessageId>,
    /// The transcript ends with a whole reply that has ended normally and calls no tool.
    pub answered: bool,
    pub unfinished: Unfinished,
    /// No whole reply has followed the latest correction.
    pub is_corrected: bool,
    /// The model's latest words since it was last given a task or a message. The pieces of a cut reply are joined.
    pub last_text: String,
    pub seen: Arc<BTreeMap<String, String>>,
    warnings: HashSet<String>,
    next_position: i64,
}

impl Transcript {
    pub fn note(&mut self, row: &message::Model) {
        self.history.push(row);
        self.last = Some(row.id);
        self.next_position = row.position.map_or(self.next_position, |position| position + 1);
        (self.answered, self.unfinished.last) = (false, None);
        self.is_corrected |= row.metadata.as_ref().is_some_and(|metadata| metadata.subagent_correction_interrupted);
        match row.role {
            // The pieces of a cut reply belong together, even with a hint between them.
            Role::User if self.unfinished.cut > 0 && row.metadata.as_ref().is_some_and(|metadata| metadata.hint) => {}
            Role::User => (self.last_text, self.unfinished) = Default::default(),
            Role::Assistant => self.note_reply(row),
            _ => {}
        }
        if row.metadata.as_ref().is_some_and(|metadata| metadata.warning) {
            self.warnings.insert(row.content.clone());
        }
        if let Some(seen) = &row.seen {
            Arc::make_mut(&mut self.seen).extend(seen.0.clone());
        }
    }

    fn note_reply(&mut self, row: &message::Model) {
        let finish_reason =
            row.metadata.as_ref().and_then(|metadata| metadata.finish_reason).filter(|_| row.tool_calls.is_none());
        let is_interrupted = row.metadata.as_ref().is_some_and(|metadata| metadata.interrupted);
        self.answered = row.tool_calls.is_none() && finish_reason.is_none();
        self.is_corrected &= is_interrupted;
        if self.unfinished.cut > 0 {
            self.last_text.push_str(&row.content);
        } else if !row.content.is_empty() || (row.tool_calls.is_none() && !is_interrupted) {
            self.last_text.clone_from(&row.content);
        }
        match finish_reason {
            Some(FinishReason::Length) => self.unfinished.cut += 1,
            Some(FinishReason::Empty) => self.unfinished.empty += 1,
            _ => self.unfinished = Unfinished::default(),
        }
        self.unfinished.last = finish_reason;
    }
}

impl Conversation {
    /// Stores the bytes, once for the tree, and returns what a message's metadata says of them.
    pub fn store_images(&self, images: Vec<Image>, step: &mut Step) -> Vec<MessageImage> {
        let mut stored = Vec::new();
        for Image { info, data } in images {
            let (id, media_type) = (info.id.clone(), info.media_type.clone());
            step.writes.push(Write::Image(image::Model {
                session_id: self.tree.root,
                id,
                media_type,
                data: data.into(),
            }));
            stored.push(MessageImage::Stored(info));
        }
        stored
    }

    pub(super) fn note_turn(&self, row: &message::Model) {
        if self.is_parent() && row.role == Role::User {
            self.tree.begin_turn(row.id);
        }
    }

    /// A message of this session that has no place in the history yet.
    pub fn message(&self, role: Role, content: String, step: &Step) -> message::Model {
        message::Model::new(self.tree.ids.message(), self.row.id, role, content, step.now)
    }

    /// Shows the user those of the warnings that the transcript does not have yet.
    pub fn warn_once(&mut self, warnings: &[Warning], step: &mut Step) {
        let more = warnings.len().saturating_sub(SHOWN_WARNINGS);
        let rest = (more > 0).then_some(Warning::More { more });
        for warning in warnings.iter().take(SHOWN_WARNINGS).chain(&rest) {
            let text = warning.text();
            if !self.transcript.warnings.contains(&text) {
                self.notice(text, warning.clone().into(), &[], step);
            }
        }
    }

    /// Gives a message the next place in the history. `changes` are stored already, and it refers to them.
    pub fn append(&mut self, mut row: message::Model, changes: &[file_change::Model], step: &mut Step) {
        row.position = Some(self.transcript.next_position);
        row.file_changes = (!changes.is_empty()).then(|| References(changes.iter().map(|change| change.id).collect()));
        self.transcript.note(&row);
        if row.role == Role::User {
            self.forget_repeats();
        }
        self.note_turn(&row);
        self.emit(Event::MessageSaved { message: tools::message_view(&row, changes) }, step);
        step.writes.push(Write::Message(Box::new(row)));
    }
}
