//! One conversation, and the state of its run.

use sea_orm::FromJsonQueryResult;
use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{EndReason, ExecutionMode, Initiator, PermissionLevel, Phase, SessionId, SessionType, Usage, UserId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "session")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: SessionId,
    pub user_id: UserId,
    pub session_type: SessionType,
    pub parent_session_id: Option<SessionId>,
    pub title: String,
    pub execution_mode: ExecutionMode,
    pub permission_level: PermissionLevel,
    pub workspace: String,
    /// The name of a configured model. Empty in imported history, which uses whichever is the default.
    pub model: String,
    pub token_budget: Option<i64>,
    /// The executor that a LOCAL tree is bound to.
    pub executor: Option<String>,
    pub grants: Grants,
    pub phase: Phase,
    /// Present exactly while a run is unfinished.
    pub run: Option<RunState>,
    /// How often the run's next model call has been begun without a reply being stored.
    pub attempts: i64,
    pub usage: Usage,
    pub created_at: DateTimeUtc,
    pub updated_at: DateTimeUtc,
}

impl Model {
    /// A child or a side task of this session: the same user, workspace and model, and nothing done yet.
    pub fn new_related(&self, id: SessionId, session_type: SessionType, title: String, now: DateTimeUtc) -> Self {
        Self {
            id,
            session_type,
            parent_session_id: Some(self.id),
            title,
            grants: Grants::default(),
            phase: Phase::Idle,
            run: None,
            attempts: 0,
            usage: Usage::default(),
            created_at: now,
            updated_at: now,
            ..self.clone()
        }
    }
}

/// What recovery needs to know of a run beyond its transcript.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
#[serde(default)]
pub struct RunState {
    /// The `executionId` of the run's events.
    pub id: String,
    pub rounds: u32,
    pub tool_calls: u32,
    pub usage: Usage,
    /// The open call, by index, whose side effects may have begun.
    pub started_call: Option<usize>,
    /// The keys of the calls whose background commands still run, by which their changes are found after a crash.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub background_calls: Vec<String>,
    pub stop: Option<StopRequest>,
    pub repeats: Option<Repeats>,
    /// Present in a run that only compacts the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_compaction: Option<RequestedCompaction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RequestedCompaction {
    Pending,
    Done,
}

/// The run's latest call, and how often in a row it has given the same result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeats {
    /// Of the call and its result.
    pub fingerprint: u64,
    pub tool: String,
    pub count: u32,
    /// Whether the model has been told.
    pub was_told: bool,
}

/// A stop that is stored, but that the run has not yet acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopRequest {
    pub reason: EndReason,
    /// How many inbox messages came before the stop. They start no further run.
    pub inbox: usize,
    #[serde(default)]
    pub by: Option<Initiator>,
    /// The task's changes are to be taken back.
    #[serde(default)]
    pub rewind: bool,
}

/// The approvals remembered for a tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
pub struct Grants(pub Vec<Grant>);

/// One remembered approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub tool: String,
    /// For `shell`, the words that a command must start with. Empty for every call of the tool.
    pub prefix: Vec<String>,
    pub network: bool,
    pub unsandboxed: bool,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
