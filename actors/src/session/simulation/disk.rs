//! The store, in memory.

use std::collections::BTreeMap;

use chrono::Utc;
use entity::agent::Definition;
use entity::{DeliveryStatus, MessageId, SessionId, Status, TaskId, execution, message, prompt, session};
use protocol::{Refusal, wire};
use store::{StoredChild, StoredSession, StoredTree, Task, Write};

use crate::agents::{AgentTypes, Project};
use crate::session::parent::{ParentJob, ParentJobResult};

pub const ROOT: SessionId = SessionId(0);

#[derive(Default)]
pub struct Disk {
    pub sessions: BTreeMap<SessionId, session::Model>,
    pub messages: BTreeMap<MessageId, message::Model>,
    pub executions: BTreeMap<TaskId, execution::Model>,
    pub prompts: BTreeMap<String, prompt::Model>,
    agents: BTreeMap<SessionId, Definition>,
}

impl Disk {
    pub fn with_parent(agent: Definition) -> Self {
        let settings =
            wire::NewSession { permission_level: Some(wire::PermissionLevel::ReadOnly), ..Default::default() };
        let row = settings.into_row(ROOT, wire::UserId(1), Utc::now());
        Self { sessions: [(ROOT, row)].into(), agents: [(ROOT, agent)].into(), ..Self::default() }
    }

    pub fn apply(&mut self, write: Write) {
        match write {
            Write::Session(row) => _ = self.sessions.insert(row.id, *row),
            Write::Message(row) => _ = self.messages.insert(row.id, *row),
            Write::Execution(row) => _ = self.executions.insert(row.id, *row),
            Write::Prompt(row) => _ = self.prompts.insert(row.request_id.clone(), row),
            Write::Agent(row) => _ = self.agents.insert(row.session_id, row.definition),
            Write::Delivered(task) => {
                self.executions.get_mut(&task).unwrap().delivery_status = DeliveryStatus::Delivered
            }
            _ => {}
        }
    }

    pub fn history(&self, session: SessionId) -> Vec<&message::Model> {
        let mut history: Vec<_> =
            self.messages.values().filter(|row| row.session_id == session && row.position.is_some()).collect();
        history.sort_by_key(|row| row.position);
        history
    }

    pub fn inbox(&self) -> impl Iterator<Item = &message::Model> {
        self.messages.values().filter(|row| row.position.is_none())
    }

    pub fn running(&self) -> impl Iterator<Item = &execution::Model> {
        self.executions.values().filter(|row| row.status == Status::Running)
    }

    pub fn pending(&self) -> impl Iterator<Item = &execution::Model> {
        self.executions
            .values()
            .filter(|row| row.status != Status::Running && row.delivery_status == DeliveryStatus::Pending)
    }

    pub fn task_of(&self, child: SessionId) -> Option<TaskId> {
        self.running().find(|row| row.child_session_id == child).map(|row| row.id)
    }

    pub fn tree(&self) -> StoredTree {
        let child =
            |row: &execution::Model| StoredChild { session: self.session(row.child_session_id), task: Some(task(row)) };
        StoredTree {
            parent: self.session(ROOT),
            children: self.running().map(child).collect(),
            pending: self.pending().map(task).collect(),
            spent: 0,
            user_is_admin: true,
        }
    }

    pub fn find(&self, find: ParentJob) -> ParentJobResult {
        let missing = Refusal::NotFound.because("missing");
        match find {
            ParentJob::Child(id) => {
                let stored = (id != ROOT && self.sessions.contains_key(&id)).then(|| self.session(id));
                ParentJobResult::Child(
                    id,
                    stored.map(|session| Box::new(StoredChild { session, task: None })).ok_or(missing),
                )
            }
            ParentJob::Task(request, id) => {
                ParentJobResult::Task(request, self.executions.get(&id).map(task).map(Box::new).ok_or(missing))
            }
            ParentJob::Project(request) => {
                ParentJobResult::Project(request, Project { files: Default::default(), types: AgentTypes::built_in() })
            }
            ParentJob::Worktree(request, agent, _) => ParentJobResult::Worktree(request, agent, Ok(Box::default())),
            ParentJob::Discard(_) => ParentJobResult::Nothing,
            ParentJob::Tasks(request) => {
                ParentJobResult::Tasks(request, Ok(self.executions.values().cloned().collect()))
            }
        }
    }

    fn session(&self, id: SessionId) -> StoredSession {
        let history: Vec<_> = self.history(id).into_iter().cloned().collect();
        let reply = history.iter().rfind(|row| row.tool_calls.is_some()).map(|row| row.id);
        StoredSession {
            row: self.sessions[&id].clone(),
            agent: self.agents[&id].clone(),
            inbox: self.inbox().filter(|row| row.session_id == id).cloned().collect(),
            prompts: self.prompts.values().filter(|row| Some(row.message_id) == reply).cloned().collect(),
            history,
        }
    }
}

fn task(row: &execution::Model) -> Task {
    Task { row: row.clone(), changes: Vec::new() }
}
