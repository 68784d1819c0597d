//! Stores what a session's calls have changed: the list that people see, and the record that a rewind needs.

use entity::file_change;
use protocol::changes::Record;
use protocol::wire::{Event, FileChange};
use store::Write;

use super::Conversation;
use crate::record::ChangeOwner;
use crate::session::step::Step;

/// What a session's calls have changed since its owner last took it.
#[derive(Default)]
pub(crate) struct NewChanges {
    pub listed: Vec<file_change::Model>,
    pub left_out: u64,
    /// Why some changes are not known.
    pub incomplete: Option<String>,
}

impl NewChanges {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.left_out == 0 && self.incomplete.is_none()
    }
}

impl Conversation {
    /// Returns the rows that the call's result refers to.
    pub(super) fn store_changes(
        &mut self,
        call_id: &str,
        call_key: &str,
        listed: Vec<FileChange>,
        mut record: Record,
        step: &mut Step,
    ) -> Vec<file_change::Model> {
        let rows: Vec<_> =
            listed.into_iter().map(|change| change.into_row(self.tree.ids.change(), self.row.id)).collect();
        for row in &rows {
            self.emit(Event::file_change(row, call_id), step);
            step.writes.push(Write::FileChange(row.clone()));
        }
        self.changed.listed.extend(rows.iter().cloned());
        self.changed.left_out = self.changed.left_out.saturating_add(record.left_out);
        self.changed.incomplete = self.changed.incomplete.take().or(record.incomplete.take());
        step.writes.extend(self.change_owner().writes(call_key, record, &self.tree.ids));
        rows
    }

    fn change_owner(&self) -> ChangeOwner {
        ChangeOwner {
            tree: self.tree.root,
            session: self.row.id,
            first_task: self.first_task,
            turn: self.tree.turn(),
            is_in_worktree: self.restrictions.worktree.is_some(),
        }
    }
}
