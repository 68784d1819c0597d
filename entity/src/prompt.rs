//! An approval or a question put to the user about one tool call.

use sea_orm::entity::prelude::*;

use crate::{MessageId, SessionId};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "prompt")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub request_id: String,
    pub session_id: SessionId,
    /// The call's own key: its message and its index there.
    pub message_id: MessageId,
    pub call_index: i64,
    pub request: Json,
    /// Absent while the prompt is open, and when it was withdrawn.
    pub answer: Option<Json>,
    pub open: bool,
    pub created_at: DateTimeUtc,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
