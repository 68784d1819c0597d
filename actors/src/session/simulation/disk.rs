//! The store, in memory.

use std::collections::BTreeMap;

use chrono::Utc;
use entity::agent::Definition;
use entity::rewind::{self, RewindScope};
use entity::{
    DeliveryStatus, MessageId, RecordedChangeId, RewindId, Role, SessionId, Status, TaskId, execution, message, prompt,
    recorded_change, session,
};
use protocol::changes::Rewound;
use protocol::{Refusal, ToolOutput, wire};
use store::{StoredChild, StoredSession, StoredTree, Task, Write};

use crate::agents::{AgentTypes, Project};
use crate::rewind::FinishedRewind;
use crate::session::parent::{ParentJob, ParentJobResult, StoredTask};

pub const ROOT: SessionId = SessionId(0);

#[derive(Default)]
pub struct Disk {
    pub sessions: BTreeMap<SessionId, session::Model>,
    pub messages: BTreeMap<MessageId, message::Model>,
    pub executions: BTreeMap<TaskId, execution::Model>,
    pub prompts: BTreeMap<String, prompt::Model>,
    pub recorded: BTreeMap<RecordedChangeId, recorded_change::Model>,
    pub rewinds: BTreeMap<RewindId, rewind::Model>,
    pub agents: BTreeMap<SessionId, Definition>,
    pub user_is_admin: bool,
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
            Write::RecordedChange(row) => _ = self.recorded.insert(row.id, *row),
            Write::Rewind(row) => _ = self.rewinds.insert(row.id, row),
            Write::TakenBack(changes, rewind) => {
                for change in changes {
                    self.recorded.get_mut(&change).unwrap().rewind_id = rewind;
                }
            }
            Write::Delivered(task) => {
                self.executions.get_mut(&task).unwrap().delivery_status = DeliveryStatus::Delivered
            }
            Write::Work { task, is_undone, branch } => {
                let row = self.executions.get_mut(&task).unwrap();
                (row.is_undone, row.branch) = (is_undone, branch.or(row.branch.take()));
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

    /// Without the notices, which wait for as long as there is no run to read them.
    pub fn waiting_messages(&self) -> impl Iterator<Item = &message::Model> {
        self.inbox().filter(|row| row.role == Role::User)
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
        let child = |row: &execution::Model| StoredChild {
            session: self.session(row.child_session_id),
            task: Some(task(row)),
            is_discarded: false,
        };
        StoredTree {
            parent: self.session(ROOT),
            children: self.running().map(child).collect(),
            pending: self.pending().map(task).collect(),
            spent: 0,
            user_is_admin: self.user_is_admin,
        }
    }

    pub fn run_job(&self, job: ParentJob) -> ParentJobResult {
        let missing = Refusal::NotFound.because("missing");
        match job {
            ParentJob::Child(id) => {
                let stored = (id != ROOT && self.sessions.contains_key(&id)).then(|| self.session(id));
                ParentJobResult::Child(
                    id,
                    stored
                        .map(|session| Box::new(StoredChild { session, task: None, is_discarded: false }))
                        .ok_or(missing),
                )
            }
            ParentJob::Task(request, id) => ParentJobResult::Task(
                request,
                self.executions.get(&id).map(|row| Box::new(self.stored_task(row))).ok_or(missing),
            ),
            ParentJob::Project(request) => {
                ParentJobResult::Project(request, Project { files: Default::default(), types: AgentTypes::built_in() })
            }
            ParentJob::Worktree(request, agent, _) => ParentJobResult::Worktree(request, agent, Ok(Box::default())),
            ParentJob::Rewind(intent) => ParentJobResult::Rewind(Box::new(self.rewind(intent))),
            ParentJob::Apply(request, task) => {
                let applied = Some(Box::new(self.executions[&task].clone()));
                let output = ToolOutput { text: "{}".into(), applied, ..ToolOutput::default() };
                ParentJobResult::Applied(request, String::new(), Box::new(output))
            }
            ParentJob::DiscardWork(request, task) => {
                ParentJobResult::Discarded(request, Ok(Box::new(self.executions[&task].clone())))
            }
            ParentJob::Discard(_) | ParentJob::RemoveContents | ParentJob::Changes(..) => ParentJobResult::Nothing,
            ParentJob::Tasks(request) => {
                ParentJobResult::Tasks(request, Ok(self.executions.values().cloned().collect()))
            }
        }
    }

    /// A change's path stands for its file, and every file can be taken back.
    pub fn rewind(&self, intent: rewind::Model) -> FinishedRewind {
        let latest =
            |child| self.executions.values().rfind(|row| row.child_session_id == child).map(|row| row.first_task());
        let is_meant = |change: &&recorded_change::Model| match intent.scope {
            RewindScope::Task { first_task, .. } => change.first_task_id == Some(first_task),
            RewindScope::LatestTask { child } => change.session_id == child && change.first_task_id == latest(child),
            RewindScope::Since(turn) => change.turn_id >= turn && !change.is_in_worktree,
        };
        let meant =
            self.recorded.values().filter(is_meant).filter(|change| change.rewind_id.is_some() == intent.is_redo);
        let sessions = meant.clone().map(|change| change.session_id).collect();
        let (changes, rewound) = meant.map(|change| (change.id, change.path.clone())).unzip();
        FinishedRewind {
            intent,
            result: Ok(Rewound { rewound, ..Rewound::default() }),
            changes,
            sessions,
            tasks: Vec::new(),
        }
    }

    fn stored_task(&self, row: &execution::Model) -> StoredTask {
        let latest = self.executions.values().rfind(|other| other.first_task() == row.first_task());
        StoredTask { task: task(row), successor: latest.filter(|latest| latest.id != row.id).map(task) }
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
            recovered: Vec::new(),
        }
    }
}

fn task(row: &execution::Model) -> Task {
    Task { row: row.clone(), changes: Vec::new() }
}
