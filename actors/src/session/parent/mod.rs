//! A parent's decisions. It owns its run, its inbox and its children's outcomes.

mod children;
mod commands;
mod jobs;
mod requests;
mod spawn;
mod stop;
mod tools;
mod waits;

use std::collections::BTreeMap;
use std::sync::Arc;

use entity::agent::Worktree;
use entity::{SessionId, TaskId, execution, message};
use protocol::Error;
use store::{StoredChild, StoredTree, Task, Write};
use workspace::git::WorktreeRequest;

use super::child::{self, Child, ChildReport};
use super::conversation::{Conversation, Next, RunEnd, RunNotice};
use super::step::{SessionInput, Step};
use super::{delivery, outcome};
use crate::agents::{AgentType, AgentTypes, Project, SharedPrompt};
use crate::tree::Tree;
use children::ChildSlot;
use requests::{Caller, Request};
use spawn::{Instructions, Spawn};
use stop::ParentStop;

pub(crate) use commands::{Command, SessionCommand};
pub(crate) use requests::RequestId;

pub(crate) struct Parent {
    pub conversation: Conversation,
    /// The user's messages that have no place in the history yet.
    inbox: Vec<message::Model>,
    /// The children that have an actor, or are about to. The others are only rows.
    children: BTreeMap<SessionId, ChildSlot>,
    spawning: BTreeMap<RequestId, Spawn>,
    agent_types: Arc<AgentTypes>,
    instructions: Instructions,
    shared_prompt: SharedPrompt,
    /// Outcomes that are stored but not delivered, oldest first.
    pending: Vec<Task>,
    /// Calls of the five tools that are not answered yet.
    requests: BTreeMap<RequestId, Request>,
    last_request: RequestId,
    stop: Option<ParentStop>,
    pub deleted: bool,
    effects: Vec<ParentEffect>,
}

pub(crate) enum Input {
    Own(SessionInput),
    Command(Command),
    ChildReport(SessionId, Box<ChildReport>),
    JobResult(ParentJobResult),
}

/// What a parent asks of its actor.
pub(crate) enum ParentEffect {
    /// Gives the child an actor.
    StartChild(Box<Child>),
    SendToChild(SessionId, child::Input),
    /// Ends the actor of a child that has nothing to do.
    StopChild(SessionId),
    /// Does slow work, such as reading from storage, once everything written so far is there.
    RunJob(ParentJob),
}

pub(crate) enum ParentJob {
    Child(SessionId),
    Task(RequestId, TaskId),
    Tasks(RequestId),
    /// For a spawn, or else for the parent's own prompt.
    Project(Option<RequestId>),
    Worktree(RequestId, Box<AgentType>, WorktreeRequest),
    /// Removes a worktree whose child was never started.
    Discard(Box<Worktree>),
}

pub(crate) enum ParentJobResult {
    Child(SessionId, Result<Box<StoredChild>, Error>),
    Task(RequestId, Result<Box<Task>, Error>),
    Tasks(RequestId, Result<Vec<execution::Model>, Error>),
    Project(Option<RequestId>, Project),
    Worktree(RequestId, Box<AgentType>, Result<Box<Worktree>, String>),
    Nothing,
}

impl Parent {
    /// The parent and its running children, all of which take up their work at `SessionInput::Resume`.
    pub fn load(tree: &Arc<Tree>, stored: StoredTree) -> Self {
        let StoredTree { mut parent, children, pending, .. } = stored;
        let mut loaded = Self {
            inbox: std::mem::take(&mut parent.inbox),
            instructions: match parent.agent.is_provisional {
                true => Instructions::Unread,
                false => Instructions::Read,
            },
            shared_prompt: SharedPrompt::take_from(&mut parent.agent),
            agent_types: tree.agent_types.clone(),
            spawning: BTreeMap::new(),
            conversation: Conversation::load(tree.clone(), parent),
            children: BTreeMap::new(),
            pending,
            requests: BTreeMap::new(),
            last_request: RequestId::default(),
            stop: None,
            deleted: false,
            effects: Vec::new(),
        };
        children.into_iter().for_each(|child| loaded.start_child_actor(child));
        loaded
    }

    /// Whether the tree could be unloaded without anything being lost or delayed.
    pub fn is_at_rest(&self) -> bool {
        self.conversation.run().is_none() && self.children.is_empty() && self.requests.is_empty() && self.stop.is_none()
    }

    pub fn handle(&mut self, input: Input, step: &mut Step) -> Vec<ParentEffect> {
        match input {
            Input::Command(command) => self.handle_command(command, step),
            Input::ChildReport(child, reports) => self.handle_child_report(child, *reports, step),
            Input::JobResult(ParentJobResult::Child(child, found)) => self.child_found(child, found, step),
            Input::JobResult(ParentJobResult::Task(request, found)) => self.task_found(request, found, step),
            Input::JobResult(ParentJobResult::Tasks(request, found)) => self.tasks_found(request, found, step),
            Input::JobResult(ParentJobResult::Project(request, project)) => self.project_found(request, project, step),
            Input::JobResult(ParentJobResult::Worktree(request, agent, made)) => {
                self.worktree_made(request, *agent, made, step)
            }
            Input::JobResult(ParentJobResult::Nothing) => {}
            Input::Own(SessionInput::Resume) => self.resume(step),
            Input::Own(SessionInput::Timer(timer)) => {
                self.stop_overdue(timer, step);
                self.request_overdue(timer, step);
            }
            Input::Own(SessionInput::Run(run, report)) => {
                match (self.conversation.handle_report(run, report, step), &mut self.stop) {
                    (Some(_), Some(stop)) => stop.awaits_run = false,
                    (Some(RunNotice::Failed(error)), None) => self.end_run(&RunEnd::Failed(error), step),
                    (Some(RunNotice::Committed(_)) | None, _) => {}
                }
            }
            Input::Own(SessionInput::Stopped(run)) => {
                if let Some(stop) = self.stop.as_mut().filter(|_| self.conversation.run() == Some(run)) {
                    stop.awaits_run = false;
                }
            }
        }
        self.proceed(step);
        self.stop_idle_children();
        self.conversation.publish_status(self.stop.is_some(), step);
        // Only a child's outcome lists what its own calls changed.
        self.conversation.changed.clear();
        std::mem::take(&mut self.effects)
    }

    /// Takes the run as far as it can go without waiting.
    fn proceed(&mut self, step: &mut Step) {
        loop {
            self.answer_waits(step);
            if !self.settle_stop(step) {
                return;
            }
            if self.conversation.run().is_none() {
                let Some(first) = self.inbox.first() else { return };
                let event_id = first.metadata.as_ref().and_then(|metadata| metadata.event_id.clone());
                self.conversation.begin(event_id, step);
            }
            match self.conversation.advance(step) {
                Next::Wait => return,
                Next::Subagents(index, call) => {
                    self.call_tool(Caller::Model { index, call_id: call.id }, &call.name, &call.arguments, step);
                }
                Next::Turn if !self.settle_prompt() => return self.place_inbox(self.inbox.len(), step),
                Next::Turn => {
                    match (self.conversation.has_answered() && self.inbox.is_empty(), self.has_busy_child()) {
                        // Held: no model call, no slot and no timer, until the children finish or the user speaks.
                        (true, true) => return,
                        (true, false) if self.pending.is_empty() => self.end_run(&RunEnd::Completed, step),
                        _ => self.ask_model(step),
                    }
                }
            }
        }
    }

    fn ask_model(&mut self, step: &mut Step) {
        self.place_inbox(self.inbox.len(), step);
        if let Err(error) = self.conversation.may_ask_model() {
            return self.end_run(&RunEnd::Failed(error), step);
        }
        self.conversation.warn_once(&self.agent_types.warnings, step);
        if !self.pending.is_empty() {
            let (text, metadata) = delivery::notice(&self.pending);
            let tasks = self.deliver_oldest(metadata.subagent_outcomes.len(), step);
            let changes: Vec<_> = tasks.into_iter().flat_map(|task| task.changes).collect();
            self.conversation.notice(text, metadata, &changes, step);
        }
        let running = self.children.values().filter_map(|slot| slot.running.as_ref());
        self.conversation.ask_model(|| outcome::running_children_note(running.map(|child| &child.row)), step);
    }

    fn deliver_oldest(&mut self, count: usize, step: &mut Step) -> Vec<Task> {
        let oldest: Vec<_> = self.pending[..count].iter().map(|task| task.row.id).collect();
        self.deliver(|task| oldest.contains(&task), step)
    }

    /// The only way that an outcome becomes `DELIVERED`. The caller stores its text in the same step.
    fn deliver(&mut self, wanted: impl Fn(TaskId) -> bool, step: &mut Step) -> Vec<Task> {
        let tasks: Vec<_> = self.pending.extract_if(.., |task| wanted(task.row.id)).collect();
        step.writes.extend(tasks.iter().map(|task| Write::Delivered(task.row.id)));
        tasks
    }

    fn place_inbox(&mut self, count: usize, step: &mut Step) {
        for message in self.inbox.drain(..count.min(self.inbox.len())) {
            self.conversation.append(message, &[], step);
        }
    }

    fn end_run(&mut self, run_end: &RunEnd, step: &mut Step) {
        self.forget_model_requests(step);
        if !self.conversation.ends_commands_first(run_end, step) {
            self.conversation.finish(run_end, step);
        }
    }

    fn resume(&mut self, step: &mut Step) {
        match self.conversation.stored_stop() {
            Some(_) => self.resume_stop(step),
            // Imported history can end in a call that no run is left to answer.
            None if self.conversation.run().is_none() => self.conversation.close_round(step),
            None => {}
        }
    }
}
