//! Starts a child, at once if it can, and otherwise when the project's files have been read.

use std::sync::Arc;

use entity::{SessionType, agent};

use super::requests::RequestId;
use super::{Find, Mail, Parent};
use crate::agents::{AgentType, Project};
use crate::session::child::{self, Assignment};
use crate::session::conversation::title_from;
use crate::session::step::Step;
use crate::store::{StoredChild, StoredSession, Write};
use crate::wire::Event;
use crate::{Error, mcp};

/// A child that does not exist yet. It holds a slot, and goes when its request is closed.
pub(super) struct Spawn {
    pub agent_type: String,
    pub assignment: Assignment,
}

/// The project's instructions, which are read once: at a session's first model call or first spawn.
pub(super) enum Instructions {
    Unread,
    Reading,
    Read(String),
}

impl Parent {
    pub(super) fn spawn(&mut self, spawn: Spawn, step: &mut Step) -> Result<(), Error> {
        let is_known = self.agent_types.find(&spawn.agent_type).is_ok();
        if is_known && matches!(self.instructions, Instructions::Read(_)) {
            return self.spawn_known(spawn, step);
        }
        // The type's file may be newer than what was read.
        self.check_slot()?;
        self.mail.push(Mail::Find(Find::Project(Some(spawn.assignment.request))));
        self.spawning.insert(spawn.assignment.request, spawn);
        Ok(())
    }

    /// Whether the parent's own prompt is final. If not, the files that it needs are read.
    pub(super) fn settle_prompt(&mut self) -> bool {
        if let Instructions::Unread = self.instructions {
            self.instructions = Instructions::Reading;
            self.mail.push(Mail::Find(Find::Project(None)));
        }
        matches!(self.instructions, Instructions::Read(_))
    }

    pub(super) fn project_found(&mut self, request: Option<RequestId>, project: Project, step: &mut Step) {
        if !self.deleted && !matches!(self.instructions, Instructions::Read(_)) {
            let definition = agent::Definition { mcp_tools: self.talk.mcp_tools().to_vec(), ..project.main_agent() };
            self.talk.system = definition.prompt.as_str().into();
            step.writes.push(Write::Agent(agent::Model { session_id: self.talk.row.id, definition }));
            self.instructions = Instructions::Read(project.instructions);
        }
        self.agent_types = Arc::new(project.types);
        if let Some((request, spawn)) = request.and_then(|request| self.spawning.remove_entry(&request))
            && let Err(refusal) = self.spawn_known(spawn, step)
        {
            self.resolve(request, Err(refusal), step);
        }
    }

    fn spawn_known(&mut self, spawn: Spawn, step: &mut Step) -> Result<(), Error> {
        let agent_type = self.agent_types.find(&spawn.agent_type)?.clone();
        self.check_slot()?;
        self.start_child(agent_type, spawn.assignment, step);
        Ok(())
    }

    fn start_child(&mut self, agent_type: AgentType, assignment: Assignment, step: &mut Step) {
        let AgentType { definition: mut agent, model, .. } = agent_type;
        if let Instructions::Read(instructions) = &self.instructions {
            agent.prompt.push_str(instructions);
        }
        agent.mcp_tools = mcp::names::for_child(&agent, self.talk.mcp_tools());
        let tree = self.talk.tree.clone();
        let title = title_from(&format!("{}: {}", agent.agent_type, title_from(&assignment.task)));
        let mut row = self.talk.row.offshoot(self.fresh_child_id(), SessionType::Subagent, title.clone(), step.now);
        row.permission_level = tree.policy().level;
        row.model = model.unwrap_or(row.model);
        let child = row.id;
        step.writes.push(Write::Agent(agent::Model { session_id: child, definition: agent.clone() }));
        let created = Event::SubagentSessionCreated {
            child_session_id: child,
            title,
            agent_type: agent.agent_type.clone(),
            task: assignment.task.clone(),
            tool_call_id: assignment.call_id.clone(),
        };
        self.talk.emit(created, step);
        let session = StoredSession { row, agent, history: Vec::new(), inbox: Vec::new(), prompts: Vec::new() };
        self.adopt(StoredChild { session, task: None });
        self.tell(child, child::Input::Assign(assignment));
    }
}
