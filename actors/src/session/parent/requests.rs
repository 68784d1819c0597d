//! The open calls of the five tools, and the one way that each is answered.
//!
//! A model's call gets its result in the transaction that stores its effect, so running an open call again after a
//! crash cannot start a second child.

use entity::{Initiator, SessionId, TaskId};
use protocol::Error;
use protocol::changes::Direction;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::Task;

use super::{Parent, WorktreeAction};
use crate::session::delivery::ReplyLimit;
use crate::session::step::{Control, Responder, Step, TimerId};
use crate::tools::subagent::{self, Until};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RequestId(u64);

pub(super) struct Request {
    pub caller: Caller,
    pub awaits: Awaits,
}

pub(super) enum Caller {
    Model { index: usize, call_id: String },
    Client(Responder<Value>, CallOptions),
}

/// What a client says of its call, beside the tool's arguments.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CallOptions {
    pub limit: ReplyLimit,
    /// The user is calling, even if the session's parent is a program.
    pub is_users: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Awaits {
    /// A child's answer, or a list from storage.
    Answer,
    /// A task's row, to read its outcome from this character on.
    Outcome(usize),
    /// The row of a task that is to be cancelled.
    TaskToCancel {
        rewind: bool,
    },
    /// The end of the task that began with this execution.
    Cancel {
        first_task: TaskId,
        rewind: bool,
    },
    /// The row of a task whose changes are to be taken back or redone.
    TaskToRewind(Direction),
    /// The row of a task whose worktree is meant.
    TaskWithWorktree(WorktreeAction),
    /// The applying or discarding of this child's worktree.
    Worktree(SessionId),
    Children(Until),
}

impl RequestId {
    pub(super) fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }

    pub fn timer(self) -> TimerId {
        TimerId(self.0)
    }
}

impl Parent {
    pub(super) fn open_request(&mut self, caller: Caller) -> RequestId {
        let id = self.last_request.advance();
        self.requests.insert(id, Request { caller, awaits: Awaits::Answer });
        id
    }

    pub(super) fn set_awaits(&mut self, id: RequestId, awaits: Awaits) {
        self.requests.entry(id).and_modify(|request| request.awaits = awaits);
    }

    pub(super) fn requests_where(&self, wanted: impl Fn(&Request) -> bool) -> Vec<RequestId> {
        self.requests.iter().filter(|(_, request)| wanted(request)).map(|(id, _)| *id).collect()
    }

    /// While the parent has a run, outcomes are its model's to receive, and a program only reads them.
    pub(super) fn claims(&self, id: RequestId) -> bool {
        self.requests.get(&id).is_some_and(|request| match &request.caller {
            Caller::Model { .. } => true,
            // The user must not take an outcome that the program is waiting for.
            Caller::Client(_, options) if options.is_users && self.outside_initiator() == Initiator::Program => false,
            Caller::Client(responder, _) => self.conversation.run().is_none() && !responder.is_gone(),
        })
    }

    pub(super) fn reply_limit(&self, id: RequestId) -> ReplyLimit {
        match self.requests.get(&id).map(|request| &request.caller) {
            Some(Caller::Client(_, options)) => options.limit,
            _ => ReplyLimit::default(),
        }
    }

    pub(super) fn resolve(&mut self, id: RequestId, result: Result<Value, Error>, step: &mut Step) {
        self.resolve_delivering(id, result, Vec::new(), step);
    }

    pub(super) fn resolve_delivering(
        &mut self,
        id: RequestId,
        result: Result<Value, Error>,
        delivered: Vec<Task>,
        step: &mut Step,
    ) {
        match self.close(id, step) {
            Some(Caller::Model { index, .. }) => {
                let changes = delivered.into_iter().flat_map(|task| task.changes).collect();
                self.conversation.finish_call(index, subagent::output(result), changes);
                self.conversation.store_results(step);
            }
            Some(Caller::Client(responder, _)) => step.respond(responder, result),
            None => {}
        }
    }

    pub(super) fn request_overdue(&mut self, timer: TimerId, step: &mut Step) {
        let id = RequestId(timer.0);
        match self.requests.get(&id).map(|request| request.awaits) {
            Some(Awaits::Children(_)) => self.wait_overdue(id, step),
            Some(Awaits::Cancel { .. }) => self.resolve(id, Err(self.stop_timeout()), step),
            _ => {}
        }
    }

    /// The run is ending, and gives its open calls their results itself.
    pub(super) fn forget_model_requests(&mut self, step: &mut Step) {
        for id in self.requests_where(|request| matches!(request.caller, Caller::Model { .. })) {
            self.close(id, step);
        }
    }

    pub(super) fn close(&mut self, id: RequestId, step: &mut Step) -> Option<Caller> {
        step.controls.push(Control::CancelTimer(id.timer()));
        self.spawning.remove(&id);
        self.requests.remove(&id).map(|request| request.caller)
    }
}
