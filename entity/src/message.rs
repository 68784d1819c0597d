//! One entry of a session's transcript.

use std::collections::BTreeMap;

use sea_orm::FromJsonQueryResult;
use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};

use crate::metadata::Metadata;
use crate::{MessageId, Role, SessionId, file_change};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "message")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: MessageId,
    pub session_id: SessionId,
    /// The place in the history. Absent while the message waits in the inbox.
    pub position: Option<i64>,
    pub role: Role,
    pub content: String,
    pub thinking: Option<String>,
    pub tool_calls: Option<ToolCalls>,
    pub tool_call_id: Option<String>,
    pub metadata: Option<Metadata>,
    pub file_changes: Option<file_change::References>,
    pub replay: Option<Replay>,
    pub seen: Option<Seen>,
    pub created_at: DateTimeUtc,
}

impl Model {
    /// A message of plain text that has no place in the history yet.
    pub fn new(id: MessageId, session_id: SessionId, role: Role, content: String, created_at: DateTimeUtc) -> Self {
        Self {
            id,
            session_id,
            position: None,
            role,
            content,
            thinking: None,
            tool_calls: None,
            tool_call_id: None,
            metadata: None,
            file_changes: None,
            replay: None,
            seen: None,
            created_at,
        }
    }
}

/// The calls of one reply, in the order given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
pub struct ToolCalls(pub Vec<ToolCall>);

/// A model's call of a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always JSON.
    pub arguments: String,
}

/// Reasoning and signatures, which go back unread to the provider that made them and to no other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
pub struct Replay {
    pub provider: String,
    pub data: Json,
}

/// Fingerprints of files, by path, as a session last read or wrote them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
pub struct Seen(pub BTreeMap<String, String>);

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
