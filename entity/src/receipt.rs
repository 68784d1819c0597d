//! The first reply to a request that may be repeated, committed with the request's effect.

use sea_orm::entity::prelude::*;

use crate::SessionId;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "receipt")]
pub struct Model {
    /// A hash of the user, the route and the key that the client chose.
    #[sea_orm(primary_key, auto_increment = false)]
    pub key: String,
    pub session_id: SessionId,
    pub reply: Json,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
