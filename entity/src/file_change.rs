//! One change that a tool made to one file.

use sea_orm::entity::prelude::*;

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

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
