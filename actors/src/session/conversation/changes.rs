//! Stores what a session's calls have changed: the list that people see, and the record that a rewind needs.

use entity::{execution, file_change};
use protocol::ToolOutput;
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
    /// Of a parent: the tasks whose worktrees it has applied.
    pub applied: Vec<execution::Model>,
}

impl NewChanges {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.left_out == 0 && self.incomplete.is_none()
    }
}

impl Conversation {
    /// Takes the changes out of a call's output, and returns the rows that the call's result refers to.
    pub fn store_changes(
        &mut self,
        call_id: &str,
        call_key: &str,
        output: &mut ToolOutput,
        step: &mut Step,
    ) -> Vec<file_change::Model> {
        let rows = self.store_listed(std::mem::take(&mut output.changes), step);
        for row in &rows {
            self.emit(Event::file_change(row, call_id), step);
        }
        let mut record = std::mem::take(&mut output.record);
        self.changed.left_out = self.changed.left_out.saturating_add(record.left_out);
        self.changed.incomplete = self.changed.incomplete.take().or(record.incomplete.take());
        let mut owner = self.change_owner();
        if let Some(task) = output.applied.take() {
            // So that an undo of the task takes the applying back.
            owner.first_task = Some(task.first_task());
            self.changed.applied.push(*task);
        }
        step.writes.extend(owner.writes(call_key, record, &self.tree.ids));
        rows
    }

    /// Lists what the calls that a crash cut short had changed. Recovery has stored their record.
    pub fn store_recovered_changes(&mut self, step: &mut Step) {
        let recovered = std::mem::take(&mut self.recovered);
        self.store_listed(recovered, step);
        if self.row.run.as_mut().is_some_and(|run| !std::mem::take(&mut run.background_calls).is_empty()) {
            self.save(step);
        }
    }

    fn store_listed(&mut self, listed: Vec<FileChange>, step: &mut Step) -> Vec<file_change::Model> {
        let rows: Vec<_> =
            listed.into_iter().map(|change| change.into_row(self.tree.ids.change(), self.row.id)).collect();
        step.writes.extend(rows.iter().cloned().map(Write::FileChange));
        self.published.last_change_id = rows.last().map(|row| row.id.0).or(self.published.last_change_id);
        self.changed.listed.extend(rows.iter().cloned());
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
