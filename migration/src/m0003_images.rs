//! Images, kept outside the messages that show them.

use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::*;

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    fn use_transaction(&self) -> Option<bool> {
        Some(true)
    }

    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let mut table = Table::create();
        table.table("image").col(big_integer("session_id")).col(text("id")).col(text("media_type")).col(blob("data"));
        table.primary_key(Index::create().col("session_id").col("id"));
        manager.create_table(table).await
    }
}
