//! A parent's decisions. It owns its run, its inbox and its children's outcomes.

mod children;
mod commands;
mod jobs;
mod requests;
mod rewinds;
mod spawn;
mod steering;
mod stop;
mod tools;
mod waits;
mod worktrees;

use std::collections::BTreeMap;
use std::sync::Arc;

use entity::agent::Worktree;
use entity::execution::{self, BranchState};
use entity::{RewindId, SessionId, TaskId, rewind};
use protocol::wire::ChangesQuery;
use protocol::{Error, ToolOutput};
use serde_json::Value;
use store::{StoredChild, StoredTree, Task, Write};
use workspace::git::WorktreeRequest;

use super::child::{Child, ChildInput, ChildReport};
use super::conversation::{Conversation, Next, RunEnd, RunNotice};
use super::step::{Responder, SessionInput, Step};
use super::{delivery, outcome};
use crate::agents::{AgentType, AgentTypes, Project, SharedPrompt};
use crate::rewind::FinishedRewind;
use crate::tree::Tree;
use children::ChildSlot;
use requests::{Caller, Request};
use rewinds::OpenRewind;
use spawn::{Instructions, Spawn};
use stop::ParentStop;

pub(crate) use commands::{ChangesCommand, Command, SessionCommand};
pub(crate) use jobs::StoredTask;
pub(crate) use requests::{CallOptions, RequestId};
pub(crate) use worktrees::WorktreeAction;

pub(crate) struct Parent {
    pub conversation: Conversation,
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
    /// The rewinds, undos and redos that are under way.
    rewinds: BTreeMap<RewindId, OpenRewind>,
    last_request: RequestId,
    stop: Option<ParentStop>,
    pub deleted: bool,
    effects: Vec<ParentEffect>,
}

pub(crate) enum ParentInput {
    Own(SessionInput),
    Command(Command),
    ChildReport(SessionId, Box<ChildReport>),
    JobResult(ParentJobResult),
}

/// What a parent asks of its actor.
pub(crate) enum ParentEffect {
    /// Gives the child an actor.
    StartChild(Box<Child>),
    SendToChild(SessionId, ChildInput),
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
    Rewind(rewind::Model),
    /// Removes the file contents that were kept for a tree that is deleted.
    RemoveContents,
    Apply(RequestId, TaskId),
    DiscardWork(RequestId, TaskId),
    Changes(ChangesQuery, Responder<Value>),
}

pub(crate) enum ParentJobResult {
    Child(SessionId, Result<Box<StoredChild>, Error>),
    Task(RequestId, Result<Box<StoredTask>, Error>),
    Tasks(RequestId, Result<Vec<execution::Model>, Error>),
    Project(Option<RequestId>, Project),
    Worktree(RequestId, Box<AgentType>, Result<Box<Worktree>, String>),
    Rewind(Box<FinishedRewind>),
    /// With the key of the call.
    Applied(RequestId, String, Box<ToolOutput>),
    Discarded(RequestId, Result<Box<execution::Model>, Error>),
    Nothing,
}

impl Parent {
    /// The parent and its running children, all of which take up their work at `SessionInput::Resume`.
    pub fn load(tree: &Arc<Tree>, stored: StoredTree) -> Self {
        let StoredTree { mut parent, children, pending, .. } = stored;
        let mut loaded = Self {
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
            rewinds: BTreeMap::new(),
            last_request: RequestId::default(),
            stop: None,
            deleted: false,
            effects: Vec::new(),
        };
        for child in children {
            loaded.start_child_actor(child);
        }
        loaded
    }

    /// Whether the tree could be unloaded without anything being lost or delayed.
    pub fn is_at_rest(&self) -> bool {
        self.conversation.run().is_none()
            && self.children.is_empty()
            && self.rewinds.is_empty()
            && self.requests.is_empty()
            && self.stop.is_none()
    }

    pub fn handle(&mut self, input: ParentInput, step: &mut Step) -> Vec<ParentEffect> {
        match input {
            ParentInput::Command(command) => self.handle_command(command, step),
            ParentInput::ChildReport(child, reports) => self.handle_child_report(child, *reports, step),
            ParentInput::JobResult(ParentJobResult::Child(child, found)) => self.child_found(child, found, step),
            ParentInput::JobResult(ParentJobResult::Task(request, found)) => self.task_found(request, found, step),
            ParentInput::JobResult(ParentJobResult::Tasks(request, found)) => self.tasks_found(request, found, step),
            ParentInput::JobResult(ParentJobResult::Project(request, project)) => {
                self.project_found(request, project, step)
            }
            ParentInput::JobResult(ParentJobResult::Worktree(request, agent, made)) => {
                self.worktree_made(request, *agent, made, step)
            }
            ParentInput::JobResult(ParentJobResult::Rewind(finished)) => self.rewind_finished(*finished, step),
            ParentInput::JobResult(ParentJobResult::Applied(request, key, output)) => {
                self.applied(request, &key, *output, step)
            }
            ParentInput::JobResult(ParentJobResult::Discarded(request, task)) => self.discarded(request, task, step),
            ParentInput::JobResult(ParentJobResult::Nothing) => {}
            ParentInput::Own(SessionInput::Resume) => self.resume(step),
            ParentInput::Own(SessionInput::Timer(timer)) => {
                self.stop_overdue(timer, step);
                self.request_overdue(timer, step);
            }
            ParentInput::Own(SessionInput::Run(run, report)) => {
                match (self.conversation.handle_report(run, report, step), &mut self.stop) {
                    // A run that has only failed still answers the stop, once its background commands have ended.
                    (Some(_), Some(stop)) => stop.awaits_run &= !self.conversation.has_run_died,
                    (Some(RunNotice::Failed(error)), None) => self.end_run(&RunEnd::Failed(error), step),
                    (Some(RunNotice::Committed(_)) | None, _) => {}
                }
            }
            ParentInput::Own(SessionInput::Stopped(run)) => {
                if let Some(stop) = self.stop.as_mut().filter(|_| self.conversation.run() == Some(run)) {
                    stop.awaits_run = false;
                }
            }
        }
        self.proceed(step);
        self.stop_idle_children();
        self.conversation.publish_status(self.stop.is_some(), step);
        // Only a child's outcome lists what its own calls changed.
        for task in std::mem::take(&mut self.conversation.changed).applied {
            self.set_branch_state(task, BranchState::Applied, step);
        }
        std::mem::take(&mut self.effects)
    }

    /// Takes the run as far as it can go without waiting.
    fn proceed(&mut self, step: &mut Step) {
        loop {
            self.answer_waits(step);
            if !self.settle_stop(step) || self.is_rewinding_turn() {
                return;
            }
            if self.conversation.run().is_none() {
                // With no run to wait for, a notice takes its place at once.
                let Some(first) = self.conversation.waiting_message() else {
                    return self.conversation.place_inbox(step);
                };
                let event_id = first.metadata.as_ref().and_then(|metadata| metadata.event_id.clone());
                self.conversation.begin(event_id, step);
            }
            match self.conversation.advance(step) {
                Next::Wait => return,
                Next::Subagents(index, call) => {
                    self.call_tool(Caller::Model { index, call_id: call.id }, &call.name, &call.arguments, step);
                }
                Next::Turn if self.conversation.requested_compaction().is_some() => self.advance_compaction(step),
                Next::Turn if !self.settle_prompt() => return self.conversation.place_inbox(step),
                Next::Turn => {
                    match (
                        self.conversation.has_answered() && self.conversation.waiting_message().is_none(),
                        self.has_busy_child(),
                    ) {
                        // Held: no model call, no slot and no timer, until the children finish or the user speaks.
                        (true, true) => return,
                        (true, false) if self.pending.is_empty() => self.end_run(&RunEnd::Completed, step),
                        _ => self.ask_model(step),
                    }
                }
            }
        }
    }

    fn advance_compaction(&mut self, step: &mut Step) {
        let running = self.children.values().filter_map(|slot| slot.running.as_ref());
        let postscript = outcome::running_children_note(running.map(|child| &child.row));
        if let Some(end) = self.conversation.advance_compaction(postscript, step) {
            self.end_run(&end, step);
        }
    }

    fn ask_model(&mut self, step: &mut Step) {
        self.conversation.place_inbox(step);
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

    fn end_run(&mut self, run_end: &RunEnd, step: &mut Step) {
        self.forget_model_requests(step);
        if !self.conversation.ends_commands_first(run_end, step) {
            self.conversation.finish(run_end, step);
        }
    }

    fn resume(&mut self, step: &mut Step) {
        self.conversation.store_recovered_changes(step);
        match self.conversation.stored_stop() {
            Some(_) => self.resume_stop(step),
            // Imported history can end in a call that no run is left to answer.
            None if self.conversation.run().is_none() => self.conversation.close_round(step),
            None => {}
        }
    }
}
