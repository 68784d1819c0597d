//! What waits for a session's next model call: the user's messages to a parent, hints to a child, and notices to either.
//!
//! It is stored at once, and takes its place in the history only between rounds, which keeps the history valid.

use entity::metadata::Metadata;
use entity::{MessageId, Role, message};
use protocol::wire::Event;
use store::Write;

use super::Conversation;
use crate::session::step::Step;
use crate::tools;

impl Conversation {
    /// The oldest message or hint that waits. Unlike a notice, it makes the model be called.
    pub fn waiting_message(&self) -> Option<&message::Model> {
        self.inbox.iter().find(|row| row.role == Role::User)
    }

    pub fn inbox_length(&self) -> usize {
        self.inbox.len()
    }

    /// Says why no further message can wait, if that is so.
    pub fn check_inbox(&self) -> Result<(), String> {
        match self.tree.limits.max_inbox {
            limit if self.count_waiting(Role::User) >= limit => {
                Err(format!("{limit} messages already wait for this session (max_inbox)."))
            }
            _ => Ok(()),
        }
    }

    /// `must_wait` is whether watchers are to show it as queued.
    pub fn enqueue_message(&mut self, row: message::Model, must_wait: bool, step: &mut Step) -> MessageId {
        let (message_id, queued) = (row.id, must_wait.then(|| tools::message_view(&row, [])));
        let temp_event_id = row.metadata.as_ref().and_then(|metadata| metadata.event_id.clone());
        self.emit(Event::UserMessageSaved { message_id, temp_event_id, queued }, step);
        self.enqueue(row, step);
        message_id
    }

    /// Nothing is refused for a full inbox here: the last notice that fits says that more are left out.
    pub fn enqueue_notice(&mut self, text: String, metadata: Metadata, step: &mut Step) {
        let (text, metadata) = match self.tree.limits.max_inbox.checked_sub(self.count_waiting(Role::System)) {
            None => return,
            Some(0) => (
                "More has happened, which is left out here. check_subagent lists your subagents as they are now."
                    .into(),
                Metadata { more_notices: true, ..Metadata::default() },
            ),
            Some(_) => (text, metadata),
        };
        self.enqueue(message::Model { metadata: Some(metadata), ..self.message(Role::System, text, step) }, step);
    }

    /// Takes a notice that has been stored already.
    pub fn receive_notice(&mut self, row: message::Model) {
        self.inbox.push(row);
    }

    pub fn place_inbox(&mut self, step: &mut Step) {
        self.place_oldest(self.inbox.len(), step);
    }

    pub fn place_oldest(&mut self, count: usize, step: &mut Step) {
        let later = self.inbox.split_off(count.min(self.inbox.len()));
        for row in std::mem::replace(&mut self.inbox, later) {
            self.append(row, &[], step);
        }
    }

    pub fn clear_inbox(&mut self) {
        self.inbox.clear();
    }

    fn enqueue(&mut self, row: message::Model, step: &mut Step) {
        step.writes.push(Write::Message(Box::new(row.clone())));
        self.inbox.push(row);
    }

    fn count_waiting(&self, role: Role) -> usize {
        self.inbox.iter().filter(|row| row.role == role).count()
    }
}
