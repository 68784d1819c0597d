//! The five tools, for the parent's own model and for a program that acts as the parent.

use entity::session::StopRequest;
use entity::{EndReason, InvocationType, SessionId, Status, TaskId, execution};
use protocol::changes::{Direction, Rewound};
use protocol::limits::seconds;
use protocol::{Error, Refusal};
use serde_json::{Value, json};
use store::Task;

use super::jobs::{LISTED_TASKS, StoredTask};
use super::requests::{Awaits, Caller, RequestId};
use super::rewinds::{self, RewindFor};
use super::spawn::Spawn;
use super::{Parent, ParentEffect, ParentJob, stop};
use crate::rewind;
use crate::session::child::{Cancel, ChildInput, Followup, FollowupMode};
use crate::session::delivery;
use crate::session::outcome::progress_report;
use crate::session::step::{Control, Step};
use crate::tools::subagent::{self, SubagentCall};

impl Parent {
    pub(super) fn call_tool(&mut self, caller: Caller, name: &str, arguments: &str, step: &mut Step) {
        let limits = self.conversation.tree.limits.clone();
        let (call_id, call) = match &caller {
            Caller::Client(..) if self.requests.len() >= limits.max_open_requests => {
                let reason = format!("{} requests to this session are open (max_open_requests).", self.requests.len());
                (None, Err(Refusal::LimitReached.because(reason)))
            }
            Caller::Client(..) => (None, subagent::parse(name, arguments, &limits)),
            Caller::Model { call_id, .. } => (Some(call_id.clone()), subagent::parse(name, arguments, &limits)),
        };
        let request = self.open_request(caller);
        if let Err(refusal) = call.and_then(|call| self.begin_call(request, call, call_id, step)) {
            self.resolve(request, Err(refusal), step);
        }
    }

    fn begin_call(
        &mut self,
        request: RequestId,
        call: SubagentCall,
        call_id: Option<String>,
        step: &mut Step,
    ) -> Result<(), Error> {
        let by = self.initiator(request);
        let followup = |invocation, mode, task| Followup { request, invocation, mode, task, by, call_id };
        match call {
            SubagentCall::Spawn { agent_type, task, wants_worktree } => self.spawn(
                Spawn {
                    agent_type,
                    wants_worktree,
                    followup: followup(InvocationType::Background, FollowupMode::Correction, task),
                },
                step,
            )?,
            SubagentCall::Followup { child, task, mode } => {
                self.follow_up(child, followup(InvocationType::Followup, mode, task))?
            }
            SubagentCall::Check { task: None, .. } => {
                self.effects.push(ParentEffect::RunJob(ParentJob::Tasks(request)))
            }
            SubagentCall::Check { task: Some(task), offset } => {
                self.look_at(request, task, Awaits::Outcome(offset), step)
            }
            SubagentCall::Cancel { task, rewind } => self.look_at(request, task, Awaits::TaskToCancel { rewind }, step),
            SubagentCall::Wait { timeout, until } => {
                step.controls.push(Control::StartTimer(request.timer(), timeout));
                self.set_awaits(request, Awaits::Children(until));
            }
        }
        Ok(())
    }

    fn follow_up(&mut self, child: SessionId, followup: Followup) -> Result<(), Error> {
        if self.is_rewinding_unknown_to(child) || self.is_handling_worktree(Some(child)) {
            return Err(rewinds::files_in_use());
        }
        // A correction keeps the slot that its child has. A child that has to be loaded gets one once it is found.
        if self.stop.is_some()
            || self.children.get(&child).is_some_and(|slot| !slot.is_busy() && slot.loading.is_none())
        {
            self.check_slot()?;
        }
        self.send_to_child(child, ChildInput::Followup(followup));
        Ok(())
    }

    /// Whether one more child may run.
    pub(super) fn check_slot(&self) -> Result<(), Error> {
        let limits = &self.conversation.tree.limits;
        let busy = self.children.values().filter(|slot| slot.is_busy()).count() + self.spawning.len();
        let pending = self.pending.len();
        let reason = if self.stop.is_some() {
            return Err(stop::stopping());
        } else if self.is_rewinding_turn() {
            return Err(Refusal::CorrectionInProgress
                .because("Changes in the workspace are being taken back or redone. Try again in a moment."));
        } else if busy >= limits.max_subagents {
            format!(
                "{busy} subagents are already running, which is the limit (max_subagents). Wait for one, or cancel one."
            )
        } else if pending >= limits.max_pending_outcomes {
            format!("{pending} outcomes are undelivered (max_pending_outcomes). Collect them with wait_subagents.")
        } else {
            return Ok(());
        };
        Err(Refusal::LimitReached.because(reason))
    }

    /// Finds a task, wherever it is: running, pending, or only in storage.
    pub(super) fn look_at(&mut self, request: RequestId, task: TaskId, awaits: Awaits, step: &mut Step) {
        self.set_awaits(request, awaits);
        match (self.running_task(task), self.pending_task(task)) {
            (Some(running), _) => {
                let (child, first_task) = (running.row.child_session_id, running.row.first_task());
                match awaits {
                    Awaits::TaskToCancel { rewind } => self.cancel(request, child, first_task, rewind, step),
                    Awaits::TaskToRewind(_) | Awaits::TaskWithWorktree(_) => {
                        self.resolve(request, Err(rewinds::still_running()), step)
                    }
                    _ => self.resolve(
                        request,
                        Ok(progress_report(&running.row, Some(&running.progress), step.now)),
                        step,
                    ),
                }
            }
            (None, Some(pending)) => self.look_at_finished(request, pending.clone(), awaits, step),
            (None, None) => self.effects.push(ParentEffect::RunJob(ParentJob::Task(request, task))),
        }
    }

    fn look_at_finished(&mut self, request: RequestId, task: Task, awaits: Awaits, step: &mut Step) {
        match awaits {
            Awaits::TaskToCancel { rewind: true } => {
                self.rewind_task(&task.row, Direction::Undo, RewindFor::Cancel(request, Box::new(task.clone())), step)
            }
            Awaits::TaskWithWorktree(action) => self.begin_worktree_action(request, &task.row, action, step),
            Awaits::TaskToRewind(direction) => self.rewind_task(&task.row, direction, RewindFor::Undo(request), step),
            _ => self.report(request, &task, json!({}), step),
        }
    }

    fn cancel(&mut self, request: RequestId, child: SessionId, first_task: TaskId, rewind: bool, step: &mut Step) {
        let stop = StopRequest { reason: EndReason::Cancelled, inbox: 0, by: Some(self.initiator(request)), rewind };
        self.set_awaits(request, Awaits::Cancel { first_task, rewind });
        step.controls.push(Control::StartTimer(request.timer(), seconds(self.conversation.tree.limits.grace_secs)));
        self.send_to_child(child, ChildInput::Cancel(Cancel { first_task: Some(first_task), stop }));
    }

    fn pending_task(&self, task: TaskId) -> Option<&Task> {
        self.pending.iter().find(|pending| pending.row.id == task)
    }

    pub(super) fn task_found(&mut self, request: RequestId, found: Result<Box<StoredTask>, Error>, step: &mut Step) {
        let Some(awaits) = self.requests.get(&request).map(|open| open.awaits) else { return };
        let task = match found.map(|found| *found) {
            Err(error) => return self.resolve(request, Err(error), step),
            Ok(StoredTask { task, successor: Some(successor) }) if matches!(awaits, Awaits::Outcome(_)) => {
                return self.report(request, &task, json!({"superseded_by": successor.row.id}), step);
            }
            Ok(StoredTask { task, successor }) => successor.unwrap_or(task),
        };
        // It may have started, ended or been corrected since its row was read, so what is in memory comes first.
        let in_memory =
            self.running().map(|running| &running.row).chain(self.pending.iter().map(|pending| &pending.row));
        let same_task = in_memory.filter(|row| row.first_task() == task.row.first_task()).map(|row| row.id).max();
        match same_task {
            Some(id) => self.look_at(request, id, awaits, step),
            None if task.row.status == Status::Running => {
                self.effects.push(ParentEffect::RunJob(ParentJob::Task(request, task.row.id)))
            }
            None => self.look_at_finished(request, task, awaits, step),
        }
    }

    pub(super) fn tasks_found(
        &mut self,
        request: RequestId,
        found: Result<Vec<execution::Model>, Error>,
        step: &mut Step,
    ) {
        let list = found.map(|stored| {
            let is_cut = stored.len() as u64 == LISTED_TASKS;
            // What this actor knows is newer than the rows, so it comes last and wins.
            let stored = stored.iter().chain(self.pending.iter().map(|task| &task.row)).map(|row| (row, None));
            let running = self.running().map(|running| (&running.row, Some(&running.progress)));
            let all: std::collections::BTreeMap<_, _> = stored.chain(running).map(|task| (task.0.id, task)).collect();
            let all: Vec<_> =
                all.into_values().map(|(row, progress)| progress_report(row, progress, step.now)).collect();
            delivery::task_list(all, is_cut, self.reply_limit(request))
        });
        self.resolve(request, list, step);
    }

    /// A cancel that a correction has overtaken goes on to the new execution, and waits for that one's end.
    pub(super) fn answer_cancels(&mut self, task: &Task, rewound: Option<Result<Rewound, Error>>, step: &mut Step) {
        if task.row.end_reason == Some(EndReason::Corrected) {
            return;
        }
        let first_task = task.row.first_task();
        for request in self.requests_where(|request| request.awaits == Awaits::Cancel { first_task, rewind: false }) {
            self.report(request, task, json!({}), step);
        }
        for request in self.requests_where(|request| request.awaits == Awaits::Cancel { first_task, rewind: true }) {
            step.controls.push(Control::CancelTimer(request.timer()));
            match &rewound {
                Some(rewound) => self.report_rewind(request, task, rewound, step),
                // The task ended before the cancel reached it.
                None => self.look_at_finished(request, task.clone(), Awaits::TaskToCancel { rewind: true }, step),
            }
        }
    }

    pub(super) fn report_rewind(
        &mut self,
        id: RequestId,
        task: &Task,
        rewound: &Result<Rewound, Error>,
        step: &mut Step,
    ) {
        let mut fields = json!({});
        rewind::add_to_reply(&mut fields, rewound);
        self.report(id, task, fields, step);
    }

    /// Answers a check or a cancel with a finished task's outcome and `more`, which delivers it if it is pending.
    fn report(&mut self, id: RequestId, task: &Task, more: Value, step: &mut Step) {
        let Some(request) = self.requests.get(&id) else { return };
        let offset = if let Awaits::Outcome(offset) = request.awaits { offset } else { 0 };
        let mut report = delivery::single_outcome(task, offset, more, self.reply_limit(id));
        if let Awaits::Cancel { .. } | Awaits::TaskToCancel { .. } = request.awaits {
            report["success"] = (task.row.status == Status::Cancelled).into();
        }
        let claims = self.claims(id);
        let delivered = self.deliver(|pending| claims && pending == task.row.id, step);
        self.resolve_delivering(id, Ok(report), delivered, step);
    }
}
