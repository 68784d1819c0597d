//! What a child does on its way from one state to the next. A run ends in this order: stop, rewind, commit, close.

use std::collections::HashSet;

use entity::execution::Branch;
use entity::metadata::Metadata;
use entity::rewind::RewindScope;
use entity::run_error::RunErrorCode;
use entity::session::StopRequest;
use entity::{EndReason, InvocationType, Role, message};
use protocol::limits::seconds;
use protocol::{Error, Refusal};
use store::Task;

use super::{AfterRun, Child, ChildReport, EndedRun, Followup, FollowupMode, State};
use crate::run::RunOrder;
use crate::session::conversation::{RunEnd, RunFailure, title_from};
use crate::session::step::{Control, Step, TimerId};

impl Child {
    pub(super) fn hint(&mut self, task: Box<Task>, hint: Followup, step: &mut Step) -> State {
        match self.conversation.check_inbox() {
            Ok(()) => {
                let metadata = Some(Metadata { author: Some(hint.by), hint: true, ..Metadata::default() });
                let row = message::Model { metadata, ..self.conversation.message(Role::User, hint.task.clone(), step) };
                self.conversation.enqueue_message(row, true, step);
                self.reports.push(ChildReport::Hinted(hint, task.row.id));
            }
            Err(reason) => self.refuse(hint, Refusal::LimitReached.because(reason), step),
        }
        State::Running(task)
    }

    pub(super) fn correct(&mut self, correction: Followup, step: &mut Step) -> AfterRun {
        self.conversation.interrupt(step);
        self.start_later(correction, step)
    }

    pub(super) fn start_later(&mut self, followup: Followup, step: &mut Step) -> AfterRun {
        let grace = seconds(self.conversation.tree.limits.grace_secs);
        step.controls.push(Control::StartTimer(followup.request.timer(), grace));
        AfterRun::Start(followup)
    }

    /// There is no queue of corrections.
    pub(super) fn refuse_while_stopping(&mut self, state: State, followup: Followup, step: &mut Step) -> State {
        let reason = "The subagent is still stopping. Try again once it has.";
        self.refuse(followup, Refusal::CorrectionInProgress.because(reason), step);
        state
    }

    /// A cancel wins over a waiting correction, and the parent's stop over a cancel. It is stored before it is acted on.
    pub(super) fn cancel(&mut self, after: AfterRun, mut stop: StopRequest, step: &mut Step) -> AfterRun {
        match after {
            AfterRun::Nothing => {}
            AfterRun::Start(followup) => {
                self.refuse(
                    followup,
                    Refusal::Cancelled.because("The task was cancelled while the correction waited."),
                    step,
                );
            }
            AfterRun::Cancel(earlier) => {
                let rewind = stop.rewind || earlier.rewind;
                stop = StopRequest { rewind, ..if stop.reason == EndReason::ParentStopped { stop } else { earlier } };
            }
        }
        self.conversation.stop(stop, step);
        AfterRun::Cancel(stop)
    }

    pub(super) fn time_out(&mut self, after: AfterRun, timer: TimerId, step: &mut Step) -> AfterRun {
        match after {
            AfterRun::Start(followup) if followup.request.timer() == timer => {
                let reason = format!(
                    "The subagent did not stop within {} s (grace_secs), so nothing new was started. \
                     Its task will be reported as cancelled once it has stopped; follow up again then.",
                    self.conversation.tree.limits.grace_secs
                );
                let stop = StopRequest { reason: EndReason::Cancelled, inbox: 0, by: Some(followup.by), rewind: false };
                self.refuse(followup, Refusal::CorrectionTimeout.because(reason), step);
                self.cancel(AfterRun::Nothing, stop, step)
            }
            after => after,
        }
    }

    pub(super) fn resume(&mut self, task: Box<Task>, step: &mut Step) -> State {
        if task.row.invocation_type == InvocationType::Delegate || self.conversation.run().is_none() {
            let error = "This execution was left unfinished by an earlier system, and cannot be resumed.";
            return self.end(
                task,
                RunEnd::Failed(RunFailure::new(RunErrorCode::Internal, error)),
                AfterRun::Nothing,
                step,
            );
        }
        let Some(stop) = self.conversation.stored_stop() else { return State::Running(task) };
        let is_complete = self.conversation.has_answered() && self.conversation.waiting_message().is_none();
        let end = if is_complete { RunEnd::Completed } else { RunEnd::Cancelled(stop.reason) };
        // Recovery has done the rewind, before anything in the tree resumed.
        self.end(task, end, AfterRun::Cancel(StopRequest { rewind: false, ..stop }), step)
    }

    /// The run does no more work, once its background commands have ended.
    pub(super) fn end(&mut self, task: Box<Task>, end: RunEnd, after: AfterRun, step: &mut Step) -> State {
        if self.conversation.ends_commands_first(&end, step) {
            return if let AfterRun::Nothing = after { State::Running(task) } else { State::Stopping(task, after) };
        }
        let run = EndedRun { task, end };
        if after.wants_rewind() { self.rewind(Some(run), after, step) } else { self.commit(run, after, step) }
    }

    pub(super) fn rewind(&mut self, run: Option<EndedRun>, mut after: AfterRun, step: &mut Step) -> State {
        match &mut after {
            AfterRun::Nothing => {}
            AfterRun::Start(followup) => {
                // The grace period is for the stop, and that has come.
                step.controls.push(Control::CancelTimer(followup.request.timer()));
                followup.mode = FollowupMode::Correction;
            }
            AfterRun::Cancel(stop) => stop.rewind = false,
        }
        let child = self.id();
        let task = |run: &EndedRun| RewindScope::Task { child, first_task: run.task.row.first_task() };
        self.reports.push(ChildReport::RewindWanted(run.as_ref().map_or(RewindScope::LatestTask { child }, task)));
        self.conversation.progress.set_activity("taking its changes back".into(), step.now);
        State::Rewinding(run, after)
    }

    pub(super) fn rewound(
        &mut self,
        run: Option<EndedRun>,
        after: AfterRun,
        paths: &[String],
        step: &mut Step,
    ) -> State {
        let Some(EndedRun { mut task, end }) = run else { return self.start_if_asked(after, None, step) };
        let paths: HashSet<_> = paths.iter().collect();
        task.changes.retain(|change| !paths.contains(&change.path));
        task.row.is_undone |= !paths.is_empty();

        self.end(task, end, after, step)
    }

    /// Work in a worktree goes onto its branch, unless a correction carries on with it at once.
    pub(super) fn commit(&mut self, run: EndedRun, after: AfterRun, step: &mut Step) -> State {
        let is_corrected = matches!((&run.end, &after), (RunEnd::Cancelled(_), AfterRun::Start(_)));
        let has_work = self.conversation.run().is_some() && !is_corrected;
        let Some(worktree) = self.conversation.restrictions.worktree.clone().filter(|_| has_work) else {
            return self.close(run, after, step);
        };
        if self.conversation.has_run_died {
            let error = Some("The work is in the worktree, but is not committed.".into());
            return self.committed(run, after, Branch { name: worktree.branch, error, ..Branch::default() }, step);
        }
        let title = title_from(&run.task.row.task_description);
        self.conversation.progress.set_activity("committing".into(), step.now);
        self.conversation.order(RunOrder::CommitWorktree(worktree, title), step);
        State::Committing(run, after)
    }

    pub(super) fn committed(&mut self, mut run: EndedRun, after: AfterRun, branch: Branch, step: &mut Step) -> State {
        run.task.row.branch = Some(branch);
        // The wish to rewind can have come during the commit.
        if after.wants_rewind() { self.rewind(Some(run), after, step) } else { self.close(run, after, step) }
    }

    /// Ends the run and its execution, and starts the follow-up that was waiting for that, in one step.
    fn close(&mut self, EndedRun { task, end }: EndedRun, after: AfterRun, step: &mut Step) -> State {
        let (end, stopped_by) = match (end, &after) {
            // Who stopped it can have changed since it stopped.
            (RunEnd::Cancelled(_), AfterRun::Start(followup)) => {
                (RunEnd::Cancelled(EndReason::Corrected), Some(followup.by))
            }
            (RunEnd::Cancelled(_), AfterRun::Cancel(stop)) => (RunEnd::Cancelled(stop.reason), stop.by),
            (end, _) => (end, None),
        };
        let task = self.close_execution(*task, end, stopped_by, step);
        let corrected = (task.row.end_reason == Some(EndReason::Corrected)).then(|| task.clone());
        self.reports.push(ChildReport::Finished(task));
        self.start_if_asked(after, corrected, step)
    }

    fn start_if_asked(&mut self, after: AfterRun, corrected: Option<Task>, step: &mut Step) -> State {
        let AfterRun::Start(followup) = after else { return State::Idle };
        step.controls.push(Control::CancelTimer(followup.request.timer()));
        self.start(followup, corrected, step)
    }

    fn refuse(&mut self, followup: Followup, error: Error, step: &mut Step) {
        step.controls.push(Control::CancelTimer(followup.request.timer()));
        self.reports.push(ChildReport::Refused(followup.request, error));
    }
}

impl AfterRun {
    pub(super) fn end_reason(&self) -> EndReason {
        match self {
            Self::Start(_) => EndReason::Corrected,
            Self::Cancel(stop) => stop.reason,
            Self::Nothing => EndReason::Cancelled,
        }
    }

    fn wants_rewind(&self) -> bool {
        match self {
            Self::Start(followup) => followup.mode == FollowupMode::Rewind,
            Self::Cancel(stop) => stop.rewind,
            Self::Nothing => false,
        }
    }
}
