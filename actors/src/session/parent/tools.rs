//! The five tools, for the parent's own model and for a program that acts as the parent.

use entity::{EndReason, InvocationType, SessionId, Status, TaskId, execution};
use protocol::limits::seconds;
use protocol::{Error, Refusal};
use store::Task;

use super::jobs::LISTED_TASKS;
use super::requests::{Awaits, Caller, RequestId};
use super::spawn::Spawn;
use super::{Parent, ParentEffect, ParentJob, stop};
use crate::session::child::{self, Followup};
use crate::session::delivery;
use crate::session::outcome::progress_report;
use crate::session::step::{Control, Step};
use crate::tools::subagent::{self, SubagentCall};

impl Parent {
    pub(super) fn call_tool(&mut self, caller: Caller, name: &str, arguments: &str, step: &mut Step) {
        let limits = self.conversation.tree.limits.clone();
        let (call_id, call) = match &caller {
            Caller::Program(..) if self.requests.len() >= limits.max_open_requests => {
                let reason = format!("{} requests to this session are open (max_open_requests).", self.requests.len());
                (None, Err(Refusal::LimitReached.because(reason)))
            }
            Caller::Program(..) => (None, subagent::parse(name, arguments, &limits)),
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
        let followup = |invocation, task| Followup { request, invocation, task, call_id };
        match call {
            SubagentCall::Spawn { agent_type, task, wants_worktree } => self.spawn(
                Spawn { agent_type, wants_worktree, followup: followup(InvocationType::Background, task) },
                step,
            )?,
            SubagentCall::Followup { child, task } => {
                self.follow_up(child, followup(InvocationType::Followup, task))?
            }
            SubagentCall::Check { task: None, .. } => {
                self.effects.push(ParentEffect::RunJob(ParentJob::Tasks(request)))
            }
            SubagentCall::Check { task: Some(task), offset } => {
                self.look_at(request, task, Awaits::Outcome(offset), step)
            }
            SubagentCall::Cancel { task } => self.look_at(request, task, Awaits::Cancel(task), step),
            SubagentCall::Wait { timeout, until } => {
                step.controls.push(Control::StartTimer(request.timer(), timeout));
                self.set_awaits(request, Awaits::Children(until));
            }
        }
        Ok(())
    }

    fn follow_up(&mut self, child: SessionId, followup: Followup) -> Result<(), Error> {
        // A correction keeps the slot that its child has. A child that has to be loaded gets one once it is found.
        if self.stop.is_some()
            || self.children.get(&child).is_some_and(|slot| !slot.is_busy() && slot.loading.is_none())
        {
            self.check_slot()?;
        }
        self.send_to_child(child, child::Input::Followup(followup));
        Ok(())
    }

    /// Whether one more child may run.
    pub(super) fn check_slot(&self) -> Result<(), Error> {
        let limits = &self.conversation.tree.limits;
        let busy = self.children.values().filter(|slot| slot.is_busy()).count() + self.spawning.len();
        let pending = self.pending.len();
        let reason = if self.stop.is_some() {
            return Err(stop::stopping());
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

    /// Checks or cancels a task, wherever it is: running, pending, or only in storage.
    fn look_at(&mut self, request: RequestId, task: TaskId, awaits: Awaits, step: &mut Step) {
        self.set_awaits(request, awaits);
        match (self.running_task(task), self.pending_task(task)) {
            (Some(running), _) if awaits == Awaits::Cancel(task) => {
                step.controls
                    .push(Control::StartTimer(request.timer(), seconds(self.conversation.tree.limits.grace_secs)));
                self.send_to_child(
                    running.row.child_session_id,
                    child::Input::Cancel(Some(task), EndReason::Cancelled),
                );
            }
            (Some(running), _) => {
                self.resolve(request, Ok(progress_report(&running.row, Some(&running.progress), step.now)), step)
            }
            (None, Some(pending)) => self.report(request, &pending.clone(), step),
            (None, None) => self.effects.push(ParentEffect::RunJob(ParentJob::Task(request, task))),
        }
    }

    fn pending_task(&self, task: TaskId) -> Option<&Task> {
        self.pending.iter().find(|pending| pending.row.id == task)
    }

    pub(super) fn task_found(&mut self, request: RequestId, found: Result<Box<Task>, Error>, step: &mut Step) {
        match (found, self.requests.get(&request)) {
            // It started after the request was made, so the row may be out of date.
            (Ok(task), Some(open))
                if self.running_task(task.row.id).is_some() || self.pending_task(task.row.id).is_some() =>
            {
                self.look_at(request, task.row.id, open.awaits, step);
            }
            (Ok(task), _) => self.report(request, &task, step),
            (Err(error), _) => self.resolve(request, Err(error), step),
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

    pub(super) fn answer_cancels(&mut self, task: &Task, step: &mut Step) {
        for request in self.requests_where(|request| request.awaits == Awaits::Cancel(task.row.id)) {
            self.report(request, task, step);
        }
    }

    /// Answers a check or a cancel with a finished task's outcome, which delivers it if it is pending.
    fn report(&mut self, id: RequestId, task: &Task, step: &mut Step) {
        let Some(request) = self.requests.get(&id) else { return };
        let offset = if let Awaits::Outcome(offset) = request.awaits { offset } else { 0 };
        let mut report = delivery::single_outcome(task, offset, self.reply_limit(id));
        if let Awaits::Cancel(_) = request.awaits {
            report["success"] = (task.row.status == Status::Cancelled).into();
        }
        let claims = self.claims(id);
        let delivered = self.deliver(|pending| claims && pending == task.row.id, step);
        self.resolve_delivering(id, Ok(report), delivered, step);
    }
}
