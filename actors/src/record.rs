//! Turns what a call reports of its changes into rows that say whose they are.

use entity::{MessageId, SessionId, TaskId, recorded_change};
use protocol::changes::{MAX_RECORDED_CHANGES, Record, RecordedChange};
use store::{Ids, Write};

/// Names a call by its reply and its place there, the same before and after a crash.
pub(crate) fn call_key(reply: MessageId, index: usize) -> String {
    format!("{reply}-{index}")
}

pub(crate) struct ChangeOwner {
    pub tree: SessionId,
    pub session: SessionId,
    pub first_task: Option<TaskId>,
    pub turn: MessageId,
    pub is_in_worktree: bool,
}

impl ChangeOwner {
    pub fn writes(self, call_key: &str, record: Record, ids: &Ids) -> impl Iterator<Item = Write> {
        let Record { recorded, head, .. } = record;
        // An executor's record is outside input.
        recorded.into_iter().take(MAX_RECORDED_CHANGES).map(move |RecordedChange { path, versions }| {
            Write::RecordedChange(Box::new(recorded_change::Model {
                id: ids.recorded_change(),
                tree_id: self.tree,
                session_id: self.session,
                first_task_id: self.first_task,
                turn_id: self.turn,
                is_in_worktree: self.is_in_worktree,
                call_key: call_key.into(),
                path,
                versions,
                head: head.clone(),
                rewind_id: None,
            }))
        })
    }
}
