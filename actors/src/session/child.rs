//! A child's decisions. It owns its one run, and alone writes its execution's status.

use std::sync::Arc;

use entity::execution::{self, Branch};
use entity::file_change::{self, References};
use entity::session::{RunState, StopRequest};
use entity::{DeliveryStatus, EndReason, InvocationType, Role, SessionId, Status, TaskId};
use protocol::limits::seconds;
use protocol::{Error, Refusal};
use store::{StoredChild, Task, Write};

use super::conversation::{CORRECTED, Conversation, Next, RunEnd, RunNotice, title_from};
use super::outcome::Progress;
use super::parent::{RequestId, SessionCommand};
use super::step::{Control, SessionInput, Step, TimerId};
use crate::journal::Effect;
use crate::run::{RunOrder, RunReport};
use crate::tree::Tree;

pub(crate) struct Child {
    pub conversation: Conversation,
    state: State,
    /// How the run has ended, while the work in its worktree is being committed.
    committing: Option<RunEnd>,
    reports: Vec<ChildReport>,
}

/// A second run cannot be represented: the next one is only an `Followup` until this one has stopped.
enum State {
    Idle,
    Running(Box<Task>),
    Stopping(Box<Task>, Then),
}

enum Then {
    Correct(Followup),
    Cancel(EndReason),
}

pub(crate) enum Input {
    Own(SessionInput),
    Followup(Followup),
    /// Cancels this task, or whichever is running.
    Cancel(Option<TaskId>, EndReason),
    SessionCommand(SessionCommand),
}

/// A spawn or a follow-up, which is answered with `Started` or `Refused`.
#[derive(Debug)]
pub(crate) struct Followup {
    pub request: RequestId,
    pub invocation: InvocationType,
    pub task: String,
    pub call_id: Option<String>,
}

/// What a child tells its parent.
#[derive(Debug)]
pub(crate) enum ChildReport {
    Started { request: RequestId, running: Running, corrected: bool },
    Refused(RequestId, Error),
    Finished(Task),
}

/// An execution under way, as its parent sees it.
#[derive(Debug)]
pub(crate) struct Running {
    pub row: execution::Model,
    pub progress: Progress,
}

impl Child {
    pub fn load(tree: Arc<Tree>, stored: StoredChild) -> Self {
        Self {
            conversation: Conversation::load(tree, stored.session),
            state: stored.task.map(Box::new).map_or(State::Idle, State::Running),
            committing: None,
            reports: Vec::new(),
        }
    }

    pub fn id(&self) -> SessionId {
        self.conversation.row.id
    }

    pub fn running(&self) -> Option<Running> {
        let (State::Running(task) | State::Stopping(task, _)) = &self.state else { return None };
        Some(Running { row: task.row.clone(), progress: self.conversation.progress.clone() })
    }

    pub fn handle(&mut self, input: Input, step: &mut Step) -> Vec<ChildReport> {
        let state = std::mem::replace(&mut self.state, State::Idle);
        let state = self.decide(state, input, step);
        self.state = self.proceed(state, step);
        self.conversation.publish_status(matches!(self.state, State::Stopping(..)), step);
        std::mem::take(&mut self.reports)
    }

    /// The correction table.
    fn decide(&mut self, state: State, input: Input, step: &mut Step) -> State {
        use State::{Idle, Running, Stopping};
        match (state, input) {
            (Idle, Input::Followup(followup)) => self.start(followup, None, step),
            (Running(task), Input::Followup(followup)) => {
                self.conversation.interrupt(step);
                step.controls
                    .push(Control::StartTimer(followup.timer(), seconds(self.conversation.tree.limits.grace_secs)));
                Stopping(task, Then::Correct(followup))
            }
            (stopping @ Stopping(..), Input::Followup(followup)) => {
                let reason = "The subagent is still stopping. Try again once it has.";
                self.refuse(followup, Refusal::CorrectionInProgress.because(reason), step);
                stopping
            }

            (state, Input::Cancel(Some(id), _)) if state.task_id() != Some(id) => state,
            (Running(task) | Stopping(task, Then::Cancel(EndReason::Cancelled)), Input::Cancel(_, reason)) => {
                self.cancel(task, reason, step)
            }
            (Stopping(task, Then::Correct(followup)), Input::Cancel(_, reason)) => {
                let refusal = Refusal::Cancelled.because("The task was cancelled while the correction waited.");
                self.refuse(followup, refusal, step);
                self.cancel(task, reason, step)
            }

            (Stopping(task, Then::Correct(followup)), Input::Own(SessionInput::Timer(timer)))
                if timer == followup.timer() =>
            {
                let reason = format!(
                    "The subagent did not stop within {} s (grace_secs), so nothing new was started. \
                     Its task will be reported as cancelled once it has stopped; follow up again then.",
                    self.conversation.tree.limits.grace_secs
                );
                self.refuse(followup, Refusal::CorrectionTimeout.because(reason), step);
                self.cancel(task, EndReason::Cancelled, step)
            }

            (state, Input::Own(SessionInput::Run(run, RunReport::Died)))
                if self.conversation.restrictions.worktree.is_some() =>
            {
                let Some(RunNotice::Failed(error)) = self.conversation.handle_report(run, RunReport::Died, step) else {
                    return state;
                };
                // No run is left to commit the work.
                self.committing.get_or_insert(RunEnd::Failed(error));
                self.committed(state, self.branch(Some("The work is in the worktree, but is not committed.")), step)
            }
            (state, Input::Own(SessionInput::Run(run, report))) => {
                match self.conversation.handle_report(run, report, step) {
                    Some(RunNotice::Committed(branch)) => self.committed(state, Some(branch), step),
                    Some(_) if self.committing.is_some() => state,
                    Some(RunNotice::Failed(error)) => self.end(state, RunEnd::Failed(error), step),
                    None => state,
                }
            }
            (state, Input::Own(SessionInput::Stopped(run)))
                if self.conversation.run() == Some(run) && self.committing.is_none() =>
            {
                match &state {
                    Stopping(_, Then::Correct(_)) => self.end(state, RunEnd::Cancelled(EndReason::Corrected), step),
                    &Stopping(_, Then::Cancel(reason)) => self.end(state, RunEnd::Cancelled(reason), step),
                    Idle | Running(_) => state,
                }
            }
            (Running(task), Input::Own(SessionInput::Resume)) => self.resume(task, step),
            (state, Input::SessionCommand(command)) => {
                command.serve(&mut self.conversation, &[], step);
                state
            }
            (
                state,
                Input::Cancel(..)
                | Input::Own(SessionInput::Timer(_) | SessionInput::Stopped(_) | SessionInput::Resume),
            ) => state,
        }
    }

    /// Takes the run as far as it can go without waiting.
    fn proceed(&mut self, mut state: State, step: &mut Step) -> State {
        loop {
            let run_end = match &state {
                State::Idle => return state,
                _ if self.committing.is_some() => None,
                // Also while stopping: a run that finished before the stop reached it keeps its status.
                _ if self.conversation.has_answered() => Some(RunEnd::Completed),
                State::Stopping(..) => None,
                State::Running(_) => match self.conversation.advance(step) {
                    Next::Turn => self
                        .conversation
                        .may_ask_model()
                        .map(|()| self.conversation.ask_model(String::new, step))
                        .err()
                        .map(RunEnd::Failed),
                    Next::Wait | Next::Subagents(..) => None,
                },
            };
            match run_end {
                Some(run_end) => state = self.end(state, run_end, step),
                None => return self.keep_count(state, step),
            }
        }
    }

    /// `inherited` are the file changes of the execution that this one corrects.
    fn start(&mut self, followup: Followup, inherited: Option<Vec<file_change::Model>>, step: &mut Step) -> State {
        let corrected = inherited.is_some();
        let changes = inherited.unwrap_or_default();
        step.effects.push(Effect::Follow(self.id()));
        self.conversation.begin(None, step);
        let message = self.conversation.message(Role::User, followup.task.clone(), step);
        let row = execution::Model {
            id: self.conversation.tree.ids.task(),
            user_id: self.conversation.tree.user,
            parent_session_id: self.conversation.tree.root,
            child_session_id: self.id(),
            agent_type: Some(self.conversation.agent_type.clone()),
            invocation_type: followup.invocation,
            parent_tool_call_id: followup.call_id,
            task_description: followup.task,
            status: Status::Running,
            end_reason: None,
            delivery_status: DeliveryStatus::Pending,
            result: None,
            error: None,
            file_changes: References(changes.iter().map(|change| change.id).collect()),
            branch: self.branch(None),
            started_at: step.now,
            completed_at: None,
            execution_start_message_id: Some(message.id),
            final_message_id: None,
            total_rounds: 0,
            total_tool_calls: 0,
            total_prompt_tokens: 0,
            total_completion_tokens: 0,
            total_cached_tokens: 0,
            total_cost_nanos: 0,
        };
        self.conversation.append(message, &[], step);
        step.writes.push(Write::Execution(Box::new(row.clone())));
        let running = Running { row: row.clone(), progress: self.conversation.progress.clone() };
        self.reports.push(ChildReport::Started { request: followup.request, running, corrected });
        State::Running(Box::new(Task { row, changes }))
    }

    fn resume(&mut self, task: Box<Task>, step: &mut Step) -> State {
        if task.row.invocation_type == InvocationType::Delegate || self.conversation.run().is_none() {
            let error = "This execution was left unfinished by an earlier system, and cannot be resumed.";
            return self.end(State::Running(task), RunEnd::Failed(error.into()), step);
        }
        match self.conversation.stored_stop() {
            Some(stop) => {
                self.end(State::Stopping(task, Then::Cancel(stop.reason)), RunEnd::Cancelled(stop.reason), step)
            }
            None => State::Running(task),
        }
    }

    fn cancel(&mut self, task: Box<Task>, reason: EndReason, step: &mut Step) -> State {
        self.conversation.stop(StopRequest { reason, inbox: 0 }, step);
        State::Stopping(task, Then::Cancel(reason))
    }

    fn branch(&self, error: Option<&str>) -> Option<Branch> {
        let name = self.conversation.restrictions.worktree.as_ref()?.branch.clone();
        Some(Branch { name, diff: None, error: error.map(Into::into) })
    }

    /// Work in a worktree goes onto its branch first, unless a correction carries on with it at once.
    fn end(&mut self, state: State, run_end: RunEnd, step: &mut Step) -> State {
        if self.conversation.ends_commands_first(&run_end, step) {
            return state;
        }
        let commits = self.conversation.run().is_some() && !matches!(run_end, RunEnd::Cancelled(EndReason::Corrected));
        let Some(worktree) = self.conversation.restrictions.worktree.clone().filter(|_| commits) else {
            return self.close(state, run_end, step);
        };
        self.committing = Some(run_end);
        self.conversation.progress.set_activity("committing".into(), step.now);
        let title = match &state {
            State::Running(task) | State::Stopping(task, _) => &task.row.task_description,
            State::Idle => &self.conversation.row.title,
        };
        self.conversation.order(RunOrder::CommitWorktree(worktree, title_from(title)), step);
        state
    }

    fn committed(&mut self, mut state: State, branch: Option<Branch>, step: &mut Step) -> State {
        let run_end = match (self.committing.take(), &state) {
            // The parent may have been stopped since the task was cancelled.
            (Some(RunEnd::Cancelled(_)), &State::Stopping(_, Then::Cancel(reason))) => RunEnd::Cancelled(reason),
            (Some(run_end), _) => run_end,
            (None, _) => return state,
        };
        if let State::Running(task) | State::Stopping(task, _) = &mut state {
            task.row.branch = branch;
        }
        self.close(state, run_end, step)
    }

    /// Ends the run and its execution, and then starts the follow-up that was waiting for that.
    fn close(&mut self, state: State, run_end: RunEnd, step: &mut Step) -> State {
        let (mut task, then) = match state {
            State::Idle => return State::Idle,
            State::Running(task) => (task, None),
            State::Stopping(task, then) => (task, Some(then)),
        };
        let answer = self.conversation.last_message();
        let had_run = self.conversation.run().is_some();
        let run = self.conversation.finish(&run_end, step);
        if had_run {
            self.count(&mut task, &run);
        }

        let row = &mut task.row;
        (row.status, row.completed_at) = (run_end.status(), Some(step.now));
        row.result = Some(self.conversation.last_text().into());
        match run_end {
            RunEnd::Completed => row.final_message_id = answer,
            RunEnd::Failed(error) => row.error = Some(error),
            RunEnd::Cancelled(reason) => {
                let (error, delivery) = match reason {
                    EndReason::Cancelled => ("The task was cancelled.", DeliveryStatus::Pending),
                    EndReason::ParentStopped => ("The parent was stopped.", DeliveryStatus::Suppressed),
                    EndReason::Corrected => (CORRECTED, DeliveryStatus::Suppressed),
                };
                (row.end_reason, row.error, row.delivery_status) = (Some(reason), Some(error.into()), delivery);
            }
        }
        if row.invocation_type == InvocationType::Delegate {
            row.delivery_status = DeliveryStatus::Legacy;
        }
        let corrected = row.end_reason == Some(EndReason::Corrected);
        if corrected {
            row.result = Some(CORRECTED.into());
        }
        step.writes.push(Write::Execution(Box::new(row.clone())));
        let inherited = corrected.then(|| std::mem::take(&mut task.changes));
        self.reports.push(ChildReport::Finished(*task));

        let Some(Then::Correct(followup)) = then else { return State::Idle };
        step.controls.push(Control::CancelTimer(followup.timer()));
        self.start(followup, inherited, step)
    }

    fn refuse(&mut self, followup: Followup, error: Error, step: &mut Step) {
        step.controls.push(Control::CancelTimer(followup.timer()));
        self.reports.push(ChildReport::Refused(followup.request, error));
    }

    /// Keeps the stored execution in step with its run, round by round.
    fn keep_count(&mut self, mut state: State, step: &mut Step) -> State {
        if let (State::Running(task) | State::Stopping(task, _), Some(run)) = (&mut state, &self.conversation.row.run)
            && (i64::from(run.rounds) != task.row.total_rounds || !self.conversation.changed.is_empty())
        {
            self.count(task, &run.clone());
            step.writes.push(Write::Execution(Box::new(task.row.clone())));
        }
        state
    }

    fn count(&mut self, Task { row, changes }: &mut Task, run: &RunState) {
        row.file_changes.0.extend(self.conversation.changed.iter().map(|change| change.id));
        changes.append(&mut self.conversation.changed);
        row.total_rounds = run.rounds.into();
        row.total_tool_calls = run.tool_calls.into();
        row.total_prompt_tokens = run.usage.prompt_tokens;
        row.total_completion_tokens = run.usage.completion_tokens;
        row.total_cached_tokens = run.usage.cached_tokens;
        row.total_cost_nanos = run.usage.cost_nanos;
    }
}

impl State {
    fn task_id(&self) -> Option<TaskId> {
        let (Self::Running(task) | Self::Stopping(task, _)) = self else { return None };
        Some(task.row.id)
    }
}

impl Followup {
    fn timer(&self) -> TimerId {
        self.request.timer()
    }
}
