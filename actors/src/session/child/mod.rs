//! A child's decisions, as one table. It owns its one run, and alone writes its execution's status.

mod execution;
mod messages;
mod transitions;

use std::sync::Arc;

use entity::execution::Branch;
use entity::session::StopRequest;
use entity::{SessionId, TaskId};
pub(crate) use messages::{Cancel, ChildInput, ChildReport, Followup, FollowupMode, RunningTask};
use store::{StoredChild, Task};

use super::conversation::{Conversation, Next, RunEnd, RunFailure, RunNotice};
use super::step::{SessionInput, Step, TimerId};
use crate::tree::Tree;

pub(crate) struct Child {
    pub conversation: Conversation,
    state: State,
    reports: Vec<ChildReport>,
}

/// A second run cannot be represented: the next one is only a `Followup` until this one has been closed.
enum State {
    Idle,
    Running(Box<Task>),
    /// `Stop` has been sent, and `Stopped` has not come.
    Stopping(Box<Task>, AfterRun),
    /// The parent is taking the task's changes back. Without a run, those of the latest task.
    Rewinding(Option<EndedRun>, AfterRun),
    /// The work in the child's worktree is going onto its branch.
    Committing(EndedRun, AfterRun),
}

/// A run that does no more work, and whose execution is still open.
struct EndedRun {
    task: Box<Task>,
    end: RunEnd,
}

/// What was asked for while the run was under way.
enum AfterRun {
    Nothing,
    Start(Followup),
    Cancel(StopRequest),
}

/// The inputs that can change a child's state.
enum Trigger {
    Resume,
    Followup(Followup),
    Cancel(Cancel),
    Timeout(TimerId),
    Failed(RunFailure),
    Stopped,
    Rewound(Vec<String>),
    Committed(Branch),
}

impl Child {
    /// The whole state machine, but for a run that ends by itself, which `proceed` finds.
    fn decide(&mut self, state: State, trigger: Trigger, step: &mut Step) -> State {
        use AfterRun::{Nothing, Start};
        use FollowupMode::{Hint, Rewind};
        use State::{Committing, Idle, Rewinding, Running, Stopping};
        use Trigger::{Cancel, Committed, Failed, Followup, Resume, Rewound, Stopped, Timeout};
        match (state, trigger) {
            (Idle, Followup(next)) if next.mode == Rewind => self.rewind(None, Start(next), step),
            (Idle, Followup(next)) => self.start(next, None, step),
            (Running(task), Followup(next)) if next.mode == Hint => self.hint(task, next, step),
            (Running(task), Followup(next)) => Stopping(task, self.correct(next, step)),
            (Committing(run, Nothing), Followup(next)) => Committing(run, self.start_later(next, step)),
            (state, Followup(next)) => self.refuse_while_stopping(state, next, step),

            (state, Cancel(cancel)) if !state.is_meant_by(&cancel) => state,
            (Running(task), Cancel(cancel)) => Stopping(task, self.cancel(Nothing, cancel.stop, step)),
            (Stopping(task, after), Cancel(cancel)) => Stopping(task, self.cancel(after, cancel.stop, step)),
            (Rewinding(run, after), Cancel(cancel)) => Rewinding(run, self.cancel(after, cancel.stop, step)),
            (Committing(run, after), Cancel(cancel)) => Committing(run, self.cancel(after, cancel.stop, step)),

            (Stopping(task, after), Timeout(timer)) => Stopping(task, self.time_out(after, timer, step)),
            (Committing(run, after), Timeout(timer)) => Committing(run, self.time_out(after, timer, step)),

            (Running(task), Resume) => self.resume(task, step),
            (Running(task), Failed(error)) => self.end(task, RunEnd::Failed(error), Nothing, step),
            (Stopping(task, after), Failed(error)) => self.end(task, RunEnd::Failed(error), after, step),
            (Stopping(task, after), Stopped) => self.end(task, RunEnd::Cancelled(after.end_reason()), after, step),
            (Rewinding(run, after), Rewound(paths)) => self.rewound(run, after, &paths, step),
            (Committing(run, after), Committed(branch)) => self.committed(run, after, branch, step),
            (Committing(run, after), Failed(_)) if self.conversation.has_run_died => self.commit(run, after, step),

            (state, Resume | Cancel(_) | Timeout(_) | Failed(_) | Stopped | Rewound(_) | Committed(_)) => state,
        }
    }

    /// Takes the run as far as it can go without waiting.
    fn proceed(&mut self, mut state: State, step: &mut Step) -> State {
        loop {
            let is_complete = self.conversation.has_answered() && self.conversation.waiting_message().is_none();
            state = match state {
                State::Running(task) if is_complete => self.end(task, RunEnd::Completed, AfterRun::Nothing, step),
                // A run that finished before the stop reached it keeps its status.
                State::Stopping(task, after) if is_complete => self.end(task, RunEnd::Completed, after, step),
                State::Running(task) => match self.advance(step) {
                    Ok(()) => return State::Running(task),
                    Err(error) => self.end(task, RunEnd::Failed(error), AfterRun::Nothing, step),
                },
                state => return state,
            }
        }
    }

    fn advance(&mut self, step: &mut Step) -> Result<(), RunFailure> {
        if let Next::Turn = self.conversation.advance(step) {
            self.conversation.may_ask_model()?;
            self.conversation.place_inbox(step);
            self.conversation.ask_model(String::new, step);
        }
        Ok(())
    }

    pub fn load(tree: Arc<Tree>, stored: StoredChild) -> Self {
        let mut conversation = Conversation::load(tree, stored.session);
        if let Some(task) = &stored.task {
            conversation.first_task = Some(task.row.first_task());
            conversation.progress.set_files_changed(task);
        }
        Self { conversation, state: stored.task.map(Box::new).map_or(State::Idle, State::Running), reports: Vec::new() }
    }

    pub fn id(&self) -> SessionId {
        self.conversation.row.id
    }

    pub fn running(&mut self) -> Option<RunningTask> {
        let row = self.state.task()?.row.clone();
        Some(RunningTask { row, progress: self.conversation.progress.clone() })
    }

    pub fn handle(&mut self, input: ChildInput, step: &mut Step) -> Vec<ChildReport> {
        let mut state = std::mem::replace(&mut self.state, State::Idle);
        if let Some(trigger) = self.receive(input, step) {
            state = self.decide(state, trigger, step);
        }
        let mut state = self.proceed(state, step);
        if let Some(task) = state.task() {
            self.keep_count(task, step);
        }
        self.conversation.publish_status(!matches!(state, State::Running(_)), step);
        self.state = state;
        std::mem::take(&mut self.reports)
    }

    /// Gives the conversation what is only its own business, and drops what an earlier run has sent.
    fn receive(&mut self, input: ChildInput, step: &mut Step) -> Option<Trigger> {
        match input {
            ChildInput::Followup(followup) => return Some(Trigger::Followup(followup)),
            ChildInput::Cancel(cancel) => return Some(Trigger::Cancel(cancel)),
            ChildInput::Rewound(paths) => return Some(Trigger::Rewound(paths)),
            ChildInput::Own(input) => return self.receive_own(input, step),
            ChildInput::Notice(notice) => self.conversation.receive_notice(*notice),
            ChildInput::Command(command) => command.serve(&mut self.conversation, step),
        }
        None
    }

    fn receive_own(&mut self, input: SessionInput, step: &mut Step) -> Option<Trigger> {
        match input {
            SessionInput::Resume => {
                self.conversation.store_recovered_changes(step);
                Some(Trigger::Resume)
            }
            SessionInput::Timer(timer) => Some(Trigger::Timeout(timer)),
            SessionInput::Stopped(run) => (self.conversation.run() == Some(run)).then_some(Trigger::Stopped),
            SessionInput::Run(run, report) => match self.conversation.handle_report(run, report, step)? {
                RunNotice::Failed(error) => Some(Trigger::Failed(error)),
                RunNotice::Committed(branch) => Some(Trigger::Committed(branch)),
            },
        }
    }
}

impl State {
    fn task(&mut self) -> Option<&mut Task> {
        match self {
            Self::Idle | Self::Rewinding(None, _) => None,
            Self::Running(task) | Self::Stopping(task, _) => Some(task),
            Self::Rewinding(Some(run), _) | Self::Committing(run, _) => Some(&mut run.task),
        }
    }

    fn first_task(&self) -> Option<TaskId> {
        match self {
            Self::Idle | Self::Rewinding(None, _) => None,
            Self::Running(task) | Self::Stopping(task, _) => Some(task.row.first_task()),
            Self::Rewinding(Some(run), _) | Self::Committing(run, _) => Some(run.task.row.first_task()),
        }
    }

    /// A cancel follows its task through a correction that has overtaken it.
    fn is_meant_by(&self, cancel: &Cancel) -> bool {
        cancel.first_task.is_none_or(|meant| self.first_task() == Some(meant))
    }
}
