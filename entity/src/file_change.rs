//! One change that a tool made to one file.

use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{ChangeId, ChangeType, SessionId};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "file_change")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ChangeId,
    pub session_id: SessionId,
    pub path: String,
    pub change_type: ChangeType,
    pub lines_added: i64,
    pub lines_deleted: i64,
    pub patch: String,
}

/// File changes by reference: each is stored once, however many rows mention it.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, sea_orm::FromJsonQueryResult)]
pub struct References(pub Vec<ChangeId>);

/// What was at a path at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FileVersion {
    #[default]
    Absent,
    /// `hash` is the SHA-256 under which the content is kept.
    File {
        hash: String,
        mode: u32,
    },
    Link {
        target: String,
    },
    Folder {
        mode: u32,
    },
    /// A file whose content is too large to keep. Its size and its time, in nanoseconds, tell it from another.
    Oversized {
        bytes: u64,
        modified: i64,
    },
}

/// A path before and after one change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, sea_orm::FromJsonQueryResult)]
pub struct Versions {
    pub before: FileVersion,
    pub after: FileVersion,
    /// The change could be another call's, so it is never taken back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_uncertain: bool,
    /// Git ignores the file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_ignored: bool,
}

impl FileVersion {
    /// Whether it is a file of any size, or a link.
    pub fn is_file(&self) -> bool {
        !matches!(self, Self::Absent | Self::Folder { .. })
    }
}

impl Versions {
    /// Whether people and models are shown the change. Folders and ignored files are only kept for a rewind.
    pub fn is_listed(&self) -> bool {
        !self.is_ignored && (self.before.is_file() || self.after.is_file())
    }

    pub fn change_type(&self) -> ChangeType {
        match (self.before.is_file(), self.after.is_file()) {
            (false, true) => ChangeType::Created,
            (true, false) => ChangeType::Deleted,
            _ => ChangeType::Modified,
        }
    }
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
