//! Reviewing a tree's changes, taking them back and redoing them.

use protocol::Error;
use protocol::changes::{ChangesPage, Direction, Rewound};
use protocol::wire::{ChangesQuery, SessionId, TaskId, UndoTurn};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Client;
use crate::session::{ChangesCommand, Command, WorktreeAction};

/// For the server. The types of the replies are still free to grow, so no release promises these methods.
#[doc(hidden)]
impl Client {
    pub async fn changes(&self, id: SessionId, query: ChangesQuery) -> Result<ChangesPage, Error> {
        self.changes_command(id, ChangesCommand::List(query)).await
    }

    pub async fn rewind_task(&self, id: SessionId, task: TaskId, direction: Direction) -> Result<Rewound, Error> {
        self.changes_command(id, ChangesCommand::RewindTask(task, direction)).await
    }

    pub async fn rewind_turn(&self, id: SessionId, turn: UndoTurn, direction: Direction) -> Result<Rewound, Error> {
        self.readable(id).await?;
        if let Some(message) = turn.message_id
            && !self.services().store.is_user_message(id, message).await?
        {
            return Err(Error::NotFound(format!("Session {id} has no message {message} of the user's.")));
        }
        self.changes_command(id, ChangesCommand::RewindTurn(turn.message_id, direction)).await
    }

    /// Merges the work in a task's worktree into the parent's files.
    pub async fn apply(&self, id: SessionId, task: TaskId) -> Result<Value, Error> {
        self.changes_command(id, ChangesCommand::Worktree(task, WorktreeAction::Apply)).await
    }

    /// Removes a task's worktree and its branch.
    pub async fn discard(&self, id: SessionId, task: TaskId) -> Result<Value, Error> {
        self.changes_command(id, ChangesCommand::Worktree(task, WorktreeAction::Discard)).await
    }

    /// Whether removing the task's worktree would lose nothing, as its files and the parent's are now.
    pub async fn is_worktree_applied(&self, id: SessionId, task: TaskId) -> Result<bool, Error> {
        self.readable(id).await?;
        let (_, worktree) = crate::worktrees::idle_worktree(self.services(), id, task).await?;
        Ok(self.services().runner.is_worktree_applied(&worktree).await)
    }

    async fn changes_command<T: DeserializeOwned>(&self, id: SessionId, command: ChangesCommand) -> Result<T, Error> {
        self.runtime.health()?;
        self.parent(id).await?;
        let reply = self.command(id, |responder| Command::Changes(command, responder)).await?;
        serde_json::from_value(reply).map_err(|_| Error::reused_key())
    }
}
