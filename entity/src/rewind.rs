//! The intent to take changes back or to redo them. It is stored first, so that a crash cannot leave it half done.

use sea_orm::FromJsonQueryResult;
use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{MessageId, RewindId, SessionId, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "rewind")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: RewindId,
    pub tree_id: SessionId,
    pub scope: RewindScope,
    pub is_redo: bool,
    pub is_finished: bool,
    pub created_at: DateTimeUtc,
}

/// Which of a tree's changes are meant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
#[serde(rename_all = "snake_case")]
pub enum RewindScope {
    /// Those of a child's task, named by its first execution: the executions that corrected it belong to it.
    Task { child: SessionId, first_task: TaskId },
    /// Those of a child's latest task.
    LatestTask { child: SessionId },
    /// All in the shared workspace since this message of the user's.
    Since(MessageId),
}

impl RewindScope {
    pub fn child(self) -> Option<SessionId> {
        match self {
            Self::Task { child, .. } | Self::LatestTask { child } => Some(child),
            Self::Since(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
