//! When changes may be taken back or redone, and who is told. The intent is stored before any file is touched.

use entity::rewind::{self, RewindScope};
use entity::{Initiator, MessageId, SessionId, execution};
use protocol::changes::{Direction, Rewound};
use protocol::{Error, Refusal};
use serde_json::{Value, json};
use store::{Task, Write};

use super::commands::ChangesCommand;
use super::requests::{Awaits, CallOptions, Caller, RequestId};
use super::{Parent, ParentEffect, ParentJob};
use crate::rewind::FinishedRewind;
use crate::session::child::ChildInput;
use crate::session::step::{Responder, Step};

pub(super) struct OpenRewind {
    scope: RewindScope,
    waiting: RewindFor,
}

/// Who waits for a rewind.
pub(super) enum RewindFor {
    /// A child that is between two runs, or at the end of one.
    Child(SessionId),
    /// A `cancel_subagent` of a task that had finished.
    Cancel(RequestId, Box<Task>),
    /// A client's undo or redo.
    Undo(RequestId),
}

impl Parent {
    pub(super) fn handle_changes_command(
        &mut self,
        command: ChangesCommand,
        responder: Responder<Value>,
        step: &mut Step,
    ) {
        match command {
            ChangesCommand::List(query) => {
                self.effects.push(ParentEffect::RunJob(ParentJob::Changes(query, responder)))
            }
            ChangesCommand::RewindTask(task, direction) => {
                let request = self.open_request(Caller::Client(responder, CallOptions::default()));
                self.look_at(request, task, Awaits::TaskToRewind(direction), step);
            }
            ChangesCommand::Worktree(task, action) => {
                let request = self.open_request(Caller::Client(responder, CallOptions::default()));
                self.look_at(request, task, Awaits::TaskWithWorktree(action), step);
            }
            ChangesCommand::RewindTurn(..) if self.conversation.run().is_some() || self.has_busy_child() => {
                let reason = "The session or one of its subagents is at work. Stop it, or wait for it to finish.";
                responder.refuse(Error::Conflict(reason.into()));
            }
            ChangesCommand::RewindTurn(message, direction) => {
                let default = if direction == Direction::Undo { self.conversation.tree.turn() } else { MessageId(0) };
                let waiting = RewindFor::Undo(self.open_request(Caller::Client(responder, CallOptions::default())));
                self.begin_rewind(RewindScope::Since(message.unwrap_or(default)), direction, waiting, step);
            }
        }
    }

    /// For a task that has finished.
    pub(super) fn rewind_task(
        &mut self,
        task: &execution::Model,
        direction: Direction,
        waiting: RewindFor,
        step: &mut Step,
    ) {
        let child = task.child_session_id;

        match waiting {
            RewindFor::Cancel(request, _) | RewindFor::Undo(request) if self.are_files_in_use(child) => {
                self.resolve(request, Err(files_in_use()), step)
            }
            _ => {
                self.begin_rewind(RewindScope::Task { child, first_task: task.first_task() }, direction, waiting, step)
            }
        }
    }

    pub(super) fn begin_rewind(
        &mut self,
        scope: RewindScope,
        direction: Direction,
        waiting: RewindFor,
        step: &mut Step,
    ) {
        let tree = &self.conversation.tree;
        let is_redo = direction == Direction::Redo;
        let intent = rewind::Model {
            id: tree.ids.rewind(),
            tree_id: tree.root,
            scope,
            is_redo,
            is_finished: false,
            created_at: step.now,
        };
        step.writes.push(Write::Rewind(intent.clone()));
        self.rewinds.insert(intent.id, OpenRewind { scope, waiting });
        self.effects.push(ParentEffect::RunJob(ParentJob::Rewind(intent)));
    }

    /// Whether something other than its run is, or may be about to be, at work on the child's changes.
    pub(super) fn are_files_in_use(&self, child: SessionId) -> bool {
        let is_about_to_start =
            self.children.get(&child).is_some_and(|slot| slot.followups > 0 && slot.running.is_none());
        let overlaps = |open: &OpenRewind| open.scope.child().is_none_or(|other| other == child);
        is_about_to_start || self.rewinds.values().any(overlaps) || self.is_handling_worktree(Some(child))
    }

    /// Nothing of the tree starts meanwhile.
    pub(super) fn is_rewinding_turn(&self) -> bool {
        self.rewinds.values().any(|open| open.scope.child().is_none())
    }

    /// The parent keeps follow-ups from a child that does not know of a rewind. It knows only of one that it asked for, and
    /// no longer once a stop has left it with nothing to do, which ends its actor.
    pub(super) fn is_rewinding_unknown_to(&self, child: SessionId) -> bool {
        let is_known = |open: &OpenRewind| self.is_child_busy(child) && matches!(open.waiting, RewindFor::Child(_));
        self.rewinds.values().any(|open| open.scope.child() == Some(child) && !is_known(open))
    }

    pub(super) fn rewind_finished(&mut self, finished: FinishedRewind, step: &mut Step) {
        let Some(OpenRewind { waiting, .. }) = self.rewinds.remove(&finished.intent.id) else { return };
        step.writes.extend(finished.writes());
        // The parent's model learns of its own rewind from the reply, unless a stop has taken that away.
        let tells_parent = match &waiting {
            RewindFor::Child(child) => self.stop.is_some() || !self.is_child_busy(*child),
            RewindFor::Cancel(request, _) | RewindFor::Undo(request) => {
                !self.requests.contains_key(request) || self.initiator(*request) == Initiator::User
            }
        };
        for notice in finished.notices(tells_parent, &self.conversation.tree.ids, step.now) {
            step.writes.push(Write::Message(Box::new(notice.clone())));
            match notice.session_id {
                parent if parent == self.conversation.row.id => self.conversation.receive_notice(notice),
                child if self.children.contains_key(&child) => {
                    self.send_to_child(child, ChildInput::Notice(Box::new(notice)))
                }
                // It is read with the child.
                _ => {}
            }
        }
        let FinishedRewind { result, tasks, .. } = finished;
        for task in tasks.iter().filter(|task| task.row.completed_at.is_some()) {
            self.announce_execution(&task.row, false, step);
            if let Some(pending) = self.pending.iter_mut().find(|pending| pending.row.id == task.row.id) {
                pending.clone_from(task);
            }
        }
        match waiting {
            RewindFor::Child(child) => self.child_rewound(child, result),
            RewindFor::Cancel(request, before) => {
                let task = tasks.iter().find(|task| task.row.id == before.row.id).unwrap_or(&before);
                self.report_rewind(request, task, &result, step);
            }
            RewindFor::Undo(request) => self.resolve(request, result.map(|rewound| json!(rewound)), step),
        }
    }

    fn child_rewound(&mut self, child: SessionId, result: Result<Rewound, Error>) {
        let paths = result.as_ref().map(|rewound| rewound.rewound.clone()).unwrap_or_default();
        if let Some(slot) = self.children.get_mut(&child) {
            // A cancel during a rewind asks for another, which finds nothing left to do.
            slot.rewound = slot.rewound.take().filter(Result::is_ok).or(Some(result));
        }
        self.send_to_child(child, ChildInput::Rewound(paths));
    }
}

pub(super) fn files_in_use() -> Error {
    Refusal::CorrectionInProgress
        .because("The subagent's changes are being taken back, applied or discarded. Try again in a moment.")
}

pub(super) fn still_running() -> Error {
    Error::Conflict("The task is still running. Cancel it, or wait for it to finish.".into())
}
