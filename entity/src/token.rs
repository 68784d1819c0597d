//! A user's bearer token, kept only as its hash.

use sea_orm::entity::prelude::*;

use crate::{TokenId, UserId};

#[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "token")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = true)]
    pub id: TokenId,
    pub user_id: UserId,
    pub hash: String,
    pub label: String,
    pub created_at: DateTimeUtc,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
