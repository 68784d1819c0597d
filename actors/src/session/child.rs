//! A child's decisions. It owns its one run, and alone writes its execution's status.

use std::sync::Arc;

use entity::execution::{self, Branch};
use entity::file_change::{self, References};
use entity::session::{RunState, StopRequest};
use entity::{DeliveryStatus, EndReason, InvocationType, Role, SessionId, Status, TaskId};
use protocol::limits::seconds;
use protocol::{Error, Refusal};
use store::{StoredChild, Task, Write};

use super::conversation::{CORRECTED, Conversation, Ending, Next, Turnout};
use super::outcome::Gauge;
use super::parent::{RequestId, Visit};
use super::step::{Control, Effect, Step, Stimulus, TimerId};
use super::tree::Tree;
use crate::run::{Order, Report};

pub(crate) struct Child {
    pub talk: Conversation,
    state: State,
    /// How the run has ended, while the work in its worktree is being committed.
    committing: Option<Ending>,
    news: Vec<News>,
}

/// A second run cannot be represented: the next one is only an `Assignment` until this one has stopped.
enum State {
    Idle,
    Running(Box<Task>),
    Stopping(Box<Task>, Then),
}

enum Then {
    Correct(Assignment),
    Cancel(EndReason),
}

pub(crate) enum Input {
    Own(Stimulus),
    Assign(Assignment),
    /// Cancels this task, or whichever is running.
    Cancel(Option<TaskId>, EndReason),
    Visit(Visit),
}

/// A spawn or a follow-up, which is answered with `Started` or `Refused`.
#[derive(Debug)]
pub(crate) struct Assignment {
    pub request: RequestId,
    pub invocation: InvocationType,
    pub task: String,
    pub call_id: Option<String>,
}

/// What a child tells its parent.
#[derive(Debug)]
pub(crate) enum News {
    Started { request: RequestId, running: Running, corrected: bool },
    Refused(RequestId, Error),
    Finished(Task),
}

/// An execution under way, as its parent sees it.
#[derive(Debug)]
pub(crate) struct Running {
    pub row: execution::Model,
    pub gauge: Gauge,
}

impl Child {
    pub fn load(tree: Arc<Tree>, stored: StoredChild) -> Self {
        Self {
            talk: Conversation::load(tree, stored.session),
            state: stored.task.map(Box::new).map_or(State::Idle, State::Running),
            committing: None,
            news: Vec::new(),
        }
    }

    pub fn id(&self) -> SessionId {
        self.talk.row.id
    }

    pub fn running(&self) -> Option<Running> {
        let (State::Running(task) | State::Stopping(task, _)) = &self.state else { return None };
        Some(Running { row: task.row.clone(), gauge: self.talk.gauge.clone() })
    }

    pub fn handle(&mut self, input: Input, step: &mut Step) -> Vec<News> {
        let state = std::mem::replace(&mut self.state, State::Idle);
        let state = self.decide(state, input, step);
        self.state = self.proceed(state, step);
        self.talk.publish_standing(matches!(self.state, State::Stopping(..)), step);
        std::mem::take(&mut self.news)
    }

    /// The correction table.
    fn decide(&mut self, state: State, input: Input, step: &mut Step) -> State {
        use State::{Idle, Running, Stopping};
        match (state, input) {
            (Idle, Input::Assign(assignment)) => self.start(assignment, None, step),
            (Running(task), Input::Assign(assignment)) => {
                self.talk.interrupt(step);
                step.controls.push(Control::StartTimer(assignment.timer(), seconds(self.talk.tree.limits.grace_secs)));
                Stopping(task, Then::Correct(assignment))
            }
            (stopping @ Stopping(..), Input::Assign(assignment)) => {
                let reason = "The subagent is still stopping. Try again once it has.";
                self.refuse(assignment, Refusal::CorrectionInProgress.because(reason), step);
                stopping
            }

            (state, Input::Cancel(Some(id), _)) if state.task_id() != Some(id) => state,
            (Running(task) | Stopping(task, Then::Cancel(EndReason::Cancelled)), Input::Cancel(_, reason)) => {
                self.cancel(task, reason, step)
            }
            (Stopping(task, Then::Correct(assignment)), Input::Cancel(_, reason)) => {
                let refusal = Refusal::Cancelled.because("The task was cancelled while the correction waited.");
                self.refuse(assignment, refusal, step);
                self.cancel(task, reason, step)
            }

            (Stopping(task, Then::Correct(assignment)), Input::Own(Stimulus::Timer(timer)))
                if timer == assignment.timer() =>
            {
                let reason = format!(
                    "The subagent did not stop within {} s (grace_secs), so nothing new was started. \
                     Its task will be reported as cancelled once it has stopped; follow up again then.",
                    self.talk.tree.limits.grace_secs
                );
                self.refuse(assignment, Refusal::CorrectionTimeout.because(reason), step);
                self.cancel(task, EndReason::Cancelled, step)
            }

            (state, Input::Own(Stimulus::Run(run, Report::Died))) if self.talk.bounds.worktree.is_some() => {
                let Some(Turnout::Failed(error)) = self.talk.hear(run, Report::Died, step) else { return state };
                // No run is left to commit the work.
                self.committing.get_or_insert(Ending::Failed(error));
                self.committed(state, self.branch(Some("The work is in the worktree, but is not committed.")), step)
            }
            (state, Input::Own(Stimulus::Run(run, report))) => match self.talk.hear(run, report, step) {
                Some(Turnout::Committed(branch)) => self.committed(state, Some(branch), step),
                Some(_) if self.committing.is_some() => state,
                Some(Turnout::Failed(error)) => self.end(state, Ending::Failed(error), step),
                Some(Turnout::Stopped) => match &state {
                    Stopping(_, Then::Correct(_)) => self.end(state, Ending::Cancelled(EndReason::Corrected), step),
                    &Stopping(_, Then::Cancel(reason)) => self.end(state, Ending::Cancelled(reason), step),
                    Idle | Running(_) => state,
                },
                None => state,
            },
            (Running(task), Input::Own(Stimulus::Resume)) => self.resume(task, step),
            (state, Input::Visit(visit)) => {
                visit.serve(&mut self.talk, &[], step);
                state
            }
            (state, Input::Cancel(..) | Input::Own(Stimulus::Timer(_) | Stimulus::Resume)) => state,
        }
    }

    /// Takes the run as far as it can go without waiting.
    fn proceed(&mut self, mut state: State, step: &mut Step) -> State {
        loop {
            let ending = match &state {
                State::Idle => return state,
                _ if self.committing.is_some() => None,
                // Also while stopping: a run that finished before the stop reached it keeps its status.
                _ if self.talk.has_answered() => Some(Ending::Completed),
                State::Stopping(..) => None,
                State::Running(_) => match self.talk.advance(step) {
                    Next::Turn => self
                        .talk
                        .may_ask_model()
                        .map(|()| self.talk.ask_model(String::new, step))
                        .err()
                        .map(Ending::Failed),
                    Next::Wait | Next::Subagents(..) => None,
                },
            };
            match ending {
                Some(ending) => state = self.end(state, ending, step),
                None => return self.keep_count(state, step),
            }
        }
    }

    /// `inherited` are the file changes of the execution that this one corrects.
    fn start(&mut self, assignment: Assignment, inherited: Option<Vec<file_change::Model>>, step: &mut Step) -> State {
        let corrected = inherited.is_some();
        let changes = inherited.unwrap_or_default();
        step.effects.push(Effect::Follow(self.id()));
        self.talk.begin(None, step);
        let message = self.talk.message(Role::User, assignment.task.clone(), step);
        let row = execution::Model {
            id: self.talk.tree.ids.task(),
            user_id: self.talk.tree.user,
            parent_session_id: self.talk.tree.root,
            child_session_id: self.id(),
            agent_type: Some(self.talk.agent_type.clone()),
            invocation_type: assignment.invocation,
            parent_tool_call_id: assignment.call_id,
            task_description: assignment.task,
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
        self.talk.append(message, &[], step);
        step.writes.push(Write::Execution(Box::new(row.clone())));
        let running = Running { row: row.clone(), gauge: self.talk.gauge.clone() };
        self.news.push(News::Started { request: assignment.request, running, corrected });
        State::Running(Box::new(Task { row, changes }))
    }

    fn resume(&mut self, task: Box<Task>, step: &mut Step) -> State {
        if task.row.invocation_type == InvocationType::Delegate || self.talk.run().is_none() {
            let error = "This execution was left unfinished by an earlier system, and cannot be resumed.";
            return self.end(State::Running(task), Ending::Failed(error.into()), step);
        }
        match self.talk.stored_stop() {
            Some(stop) => {
                self.end(State::Stopping(task, Then::Cancel(stop.reason)), Ending::Cancelled(stop.reason), step)
            }
            None => State::Running(task),
        }
    }

    fn cancel(&mut self, task: Box<Task>, reason: EndReason, step: &mut Step) -> State {
        self.talk.stop(StopRequest { reason, inbox: 0 }, step);
        State::Stopping(task, Then::Cancel(reason))
    }

    fn branch(&self, error: Option<&str>) -> Option<Branch> {
        let name = self.talk.bounds.worktree.as_ref()?.branch.clone();
        Some(Branch { name, diff: None, error: error.map(Into::into) })
    }

    /// Work in a worktree goes onto its branch first, unless a correction carries on with it at once.
    fn end(&mut self, state: State, ending: Ending, step: &mut Step) -> State {
        let commits = self.talk.run().is_some() && !matches!(ending, Ending::Cancelled(EndReason::Corrected));
        let Some(worktree) = self.talk.bounds.worktree.clone().filter(|_| commits) else {
            return self.close(state, ending, step);
        };
        self.committing = Some(ending);
        self.talk.gauge.enter("committing".into(), step.now);
        self.talk.order(Order::Commit(worktree, self.talk.row.title.clone()), step);
        state
    }

    fn committed(&mut self, mut state: State, branch: Option<Branch>, step: &mut Step) -> State {
        let ending = match (self.committing.take(), &state) {
            // The parent may have been stopped since the task was cancelled.
            (Some(Ending::Cancelled(_)), &State::Stopping(_, Then::Cancel(reason))) => Ending::Cancelled(reason),
            (Some(ending), _) => ending,
            (None, _) => return state,
        };
        if let State::Running(task) | State::Stopping(task, _) = &mut state {
            task.row.branch = branch;
        }
        self.close(state, ending, step)
    }

    /// Ends the run and its execution, and then starts the follow-up that was waiting for that.
    fn close(&mut self, state: State, ending: Ending, step: &mut Step) -> State {
        let (mut task, then) = match state {
            State::Idle => return State::Idle,
            State::Running(task) => (task, None),
            State::Stopping(task, then) => (task, Some(then)),
        };
        let answer = self.talk.last_message();
        let had_run = self.talk.run().is_some();
        let run = self.talk.finish(&ending, step);
        if had_run {
            self.count(&mut task, &run);
        }

        let row = &mut task.row;
        (row.status, row.completed_at) = (ending.status(), Some(step.now));
        row.result = Some(self.talk.last_text().into());
        match ending {
            Ending::Completed => row.final_message_id = answer,
            Ending::Failed(error) => row.error = Some(error),
            Ending::Cancelled(reason) => {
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
        self.news.push(News::Finished(*task));

        let Some(Then::Correct(assignment)) = then else { return State::Idle };
        step.controls.push(Control::CancelTimer(assignment.timer()));
        self.start(assignment, inherited, step)
    }

    fn refuse(&mut self, assignment: Assignment, error: Error, step: &mut Step) {
        step.controls.push(Control::CancelTimer(assignment.timer()));
        self.news.push(News::Refused(assignment.request, error));
    }

    /// Keeps the stored execution in step with its run, round by round.
    fn keep_count(&mut self, mut state: State, step: &mut Step) -> State {
        if let (State::Running(task) | State::Stopping(task, _), Some(run)) = (&mut state, &self.talk.row.run)
            && (i64::from(run.rounds) != task.row.total_rounds || !self.talk.changed.is_empty())
        {
            self.count(task, &run.clone());
            step.writes.push(Write::Execution(Box::new(task.row.clone())));
        }
        state
    }

    fn count(&mut self, Task { row, changes }: &mut Task, run: &RunState) {
        row.file_changes.0.extend(self.talk.changed.iter().map(|change| change.id));
        changes.append(&mut self.talk.changed);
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

impl Assignment {
    fn timer(&self) -> TimerId {
        self.request.timer()
    }
}
