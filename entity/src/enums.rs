//! The enums that are stored, and sent, as their upper-case names.

use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! stored_enums {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, EnumIter, DeriveActiveEnum)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        #[sea_orm(rs_type = "String", db_type = "Text", rename_all = "SCREAMING_SNAKE_CASE")]
        $item
    )*};
}

stored_enums! {
    /// What a session is to the others.
    pub enum SessionType {
        Normal,
        SideTask,
        Subagent,
    }

    /// What a session is doing, or how its last run ended.
    pub enum Phase {
        Idle,
        Running,
        WaitingApproval,
        Completed,
        Failed,
        Cancelled,
    }

    /// Where workspace tools run: on the server, or on an executor of the user's.
    #[derive(Default)]
    pub enum ExecutionMode {
        #[default]
        Cloud,
        Local,
    }

    /// What a tree may do without asking.
    #[derive(Default, PartialOrd, Ord)]
    pub enum PermissionLevel {
        ReadOnly,
        #[default]
        #[serde(alias = "SMART")]
        ReadWrite,
        Full,
    }

    /// Who a message is from.
    pub enum Role {
        User,
        Assistant,
        Tool,
        System,
    }

    /// Where an execution stands. Only `RUNNING` can change.
    pub enum Status {
        Running,
        Completed,
        Failed,
        Cancelled,
    }

    /// Why an execution was cancelled.
    pub enum EndReason {
        Corrected,
        Cancelled,
        ParentStopped,
    }

    /// Whether the parent has received an execution's outcome. `LEGACY` is found only in imported history.
    pub enum DeliveryStatus {
        Pending,
        Delivered,
        Suppressed,
        Legacy,
    }

    /// What started an execution. `DELEGATE` is found only in imported history.
    pub enum InvocationType {
        Background,
        Followup,
        Delegate,
    }

    /// What happened to a file.
    pub enum ChangeType {
        Created,
        Modified,
        Deleted,
    }
}

/// Who steered a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, EnumIter, DeriveActiveEnum)]
#[serde(rename_all = "lowercase")]
#[sea_orm(rs_type = "String", db_type = "Text", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Initiator {
    /// The parent's model.
    Parent,
    User,
    /// A program that is the parent, such as an MCP host.
    Program,
}

impl From<Status> for Phase {
    fn from(status: Status) -> Self {
        match status {
            Status::Running => Self::Running,
            Status::Completed => Self::Completed,
            Status::Failed => Self::Failed,
            Status::Cancelled => Self::Cancelled,
        }
    }
}
