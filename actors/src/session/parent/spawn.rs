//! Starts a child, at once if it can, and otherwise when the project's files are read and its worktree is made.

use std::path::PathBuf;
use std::sync::Arc;

use entity::agent::{self, Worktree};
use entity::{ExecutionMode, SessionType, session};
use protocol::wire::Event;
use protocol::{Error, Refusal};
use store::{StoredChild, StoredSession, Write};
use workspace::git::WorktreeRequest;
use workspace::mcp;

use super::requests::{Caller, RequestId};
use super::{Parent, ParentEffect, ParentJob};
use crate::agents::{AgentType, Project};
use crate::session::child::{ChildInput, Followup};
use crate::session::conversation::title_from;
use crate::session::step::Step;

/// A child that does not exist yet. It holds a slot, and goes when its request is closed.
pub(super) struct Spawn {
    pub agent_type: String,
    pub wants_worktree: bool,
    pub followup: Followup,
}

/// The project's instructions, which are read once: at a session's first model call or first spawn.
pub(super) enum Instructions {
    Unread,
    Reading,
    Read,
}

impl Parent {
    pub(super) fn spawn(&mut self, spawn: Spawn, step: &mut Step) -> Result<(), Error> {
        let is_known = !self.agent_types.lacks_project && self.agent_types.find(&spawn.agent_type).is_ok();
        if is_known && matches!(self.instructions, Instructions::Read) {
            return self.spawn_known(spawn, step);
        }
        // The type's file may be newer than what was read.
        self.check_slot()?;
        self.effects.push(ParentEffect::RunJob(ParentJob::Project(Some(spawn.followup.request))));
        self.spawning.insert(spawn.followup.request, spawn);
        Ok(())
    }

    /// Whether the parent's own prompt is final. If not, the files that it needs are read.
    pub(super) fn settle_prompt(&mut self) -> bool {
        if let Instructions::Unread = self.instructions {
            self.instructions = Instructions::Reading;
            self.effects.push(ParentEffect::RunJob(ParentJob::Project(None)));
        }
        matches!(self.instructions, Instructions::Read)
    }

    pub(super) fn project_found(&mut self, request: Option<RequestId>, project: Project, step: &mut Step) {
        if !self.deleted && !matches!(self.instructions, Instructions::Read) {
            let shared = &mut self.shared_prompt;
            (shared.instructions, shared.environment) = (project.files.instructions, project.files.environment);
            let mut definition =
                agent::Definition { mcp_tools: self.conversation.mcp_tools().to_vec(), ..project.types.main_agent() };
            let permission_level = self.conversation.tree.policy().level;
            let row = session::Model { permission_level, updated_at: step.now, ..self.conversation.row.clone() };
            shared.complete(&mut definition, &row);
            self.conversation.system = definition.prompt.as_str().into();
            step.writes
                .push(Write::Agent(agent::Model { session_id: row.id, definition: shared.stored_in(definition) }));
            self.instructions = Instructions::Read;
        }
        self.agent_types = Arc::new(project.types);
        // In a run they wait for its next model call, since nothing may come between a call and its result.
        if !self.deleted && self.conversation.run().is_none() {
            self.conversation.warn_once(&self.agent_types.warnings, step);
        }
        if let Some((request, spawn)) = request.and_then(|request| self.spawning.remove_entry(&request))
            && let Err(refusal) = self.spawn_known(spawn, step)
        {
            self.resolve(request, Err(refusal), step);
        }
    }

    fn spawn_known(&mut self, spawn: Spawn, step: &mut Step) -> Result<(), Error> {
        let agent_type = self.agent_types.find(&spawn.agent_type)?.clone();
        self.check_slot()?;
        if !spawn.wants_worktree && !agent_type.wants_worktree {
            self.start_child(agent_type, spawn.followup, step);
            return Ok(());
        }
        if self.conversation.row.execution_mode == ExecutionMode::Local {
            return Err(no_worktree("the session is LOCAL, so its workspace is not on the server"));
        }
        if !self.conversation.tree.sandboxed && !self.conversation.tree.user_is_admin {
            return Err(no_worktree("this machine cannot enforce the sandbox, and only an admin may go without it"));
        }
        let request = spawn.followup.request;
        let wanted = WorktreeRequest::new(&self.conversation.row, &self.call_key(request), &spawn.followup.task);
        self.effects.push(ParentEffect::RunJob(ParentJob::Worktree(request, Box::new(agent_type), wanted)));
        self.spawning.insert(request, spawn);
        Ok(())
    }

    /// The same when the call is made again after a crash. A model's call follows the message that was stored last.
    fn call_key(&self, request: RequestId) -> String {
        let key = match self.requests.get(&request).map(|request| &request.caller) {
            Some(Caller::Client(responder, _)) => responder.key().map(Into::into),
            _ => self.conversation.last_message().map(|message| message.to_string()),
        };
        key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string())
    }

    pub(super) fn worktree_made(
        &mut self,
        request: RequestId,
        mut agent_type: AgentType,
        made: Result<Box<Worktree>, String>,
        step: &mut Step,
    ) {
        match (self.spawning.remove(&request), made) {
            (Some(spawn), Ok(worktree)) => {
                agent_type.move_to(worktree);
                self.start_child(agent_type, spawn.followup, step);
            }
            // The parent was stopped meanwhile.
            (None, Ok(worktree)) => self.effects.push(ParentEffect::RunJob(ParentJob::Discard(worktree))),
            (_, Err(cause)) => self.resolve(request, Err(no_worktree(&cause)), step),
        }
    }

    fn start_child(&mut self, agent_type: AgentType, followup: Followup, step: &mut Step) {
        let AgentType { definition: mut agent, model, .. } = agent_type;
        agent.mcp_tools = mcp::names::for_child(&agent, self.conversation.mcp_tools());
        let tree = self.conversation.tree.clone();
        let title = title_from(&format!("{}: {}", agent.agent_type, title_from(&followup.task)));
        let mut row =
            self.conversation.row.new_related(self.fresh_child_id(), SessionType::Subagent, title.clone(), step.now);
        row.permission_level = tree.policy().level;
        row.model = model.unwrap_or(row.model);
        if let Some(Worktree { folder, subfolder, .. }) = agent.restrictions.worktree.as_deref() {
            row.workspace = folder.iter().chain(subfolder).collect::<PathBuf>().display().to_string();
        }
        self.shared_prompt.complete(&mut agent, &row);
        let child = row.id;
        step.writes.push(Write::Agent(agent::Model { session_id: child, definition: agent.clone() }));
        let created = Event::SubagentSessionCreated {
            child_session_id: child,
            title,
            agent_type: agent.agent_type.clone(),
            task: followup.task.clone(),
            tool_call_id: followup.call_id.clone(),
        };
        self.conversation.emit(created, step);
        let session = StoredSession {
            row,
            agent,
            history: Vec::new(),
            inbox: Vec::new(),
            prompts: Vec::new(),
            recovered: Vec::new(),
        };
        self.start_child_actor(StoredChild { session, task: None, is_discarded: false });
        self.send_to_child(child, ChildInput::Followup(followup));
    }
}

fn no_worktree(cause: &str) -> Error {
    let cause = cause.trim_end_matches('.');
    Refusal::InvalidArguments.because(format!("No worktree can be made, so no subagent was started: {cause}."))
}
