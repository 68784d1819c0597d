//! A path before and after one call, which is what a rewind works from. The contents are kept where the tools run.

use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};

use crate::file_change::Versions;
use crate::{MessageId, RecordedChangeId, RewindId, SessionId, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "recorded_change")]
pub struct Model {
    /// In the order in which a tree's changes were stored.
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: RecordedChangeId,
    pub tree_id: SessionId,
    pub session_id: SessionId,
    /// The first execution of the task that the change belongs to. Absent for the parent's own.
    pub first_task_id: Option<TaskId>,
    /// The parent's latest user message at the time, or 0.
    pub turn_id: MessageId,
    /// It was made in a child's own worktree, and not in the tree's shared workspace.
    pub is_in_worktree: bool,
    /// Names the call in its tree.
    pub call_key: String,
    pub path: String,
    pub versions: Versions,
    /// Git's `HEAD` when the call began.
    pub head: Option<String>,
    /// Present while the change is taken back.
    pub rewind_id: Option<RewindId>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
