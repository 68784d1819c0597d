//! The record of changes, the intents to take them back, and who steered an execution.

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
        let recorded_change = Table::create()
            .table("recorded_change")
            .col(big_integer("id").primary_key())
            .col(big_integer("tree_id"))
            .col(big_integer("session_id"))
            .col(big_integer_null("first_task_id"))
            .col(big_integer("turn_id"))
            .col(boolean("is_in_worktree"))
            .col(text("call_key"))
            .col(text("path"))
            .col(json("versions"))
            .col(text_null("head"))
            .col(big_integer_null("rewind_id"))
            .take();
        let rewind = Table::create()
            .table("rewind")
            .col(big_integer("id").primary_key())
            .col(big_integer("tree_id"))
            .col(json("scope"))
            .col(boolean("is_redo"))
            .col(boolean("is_finished"))
            .col(timestamp_with_time_zone("created_at"))
            .take();
        for table in [recorded_change, rewind] {
            manager.create_table(table).await?;
        }
        for index in [
            Index::create()
                .name("recorded_change_by_task")
                .table("recorded_change")
                .col("tree_id")
                .col("first_task_id")
                .take(),
            Index::create().name("rewind_by_state").table("rewind").col("is_finished").col("tree_id").take(),
        ] {
            manager.create_index(index).await?;
        }
        // SQLite adds one column at a time.
        for column in [
            text_null("started_by"),
            text_null("stopped_by"),
            big_integer_null("first_task_id"),
            text_null("original_task"),
            big_integer("files_left_out").default(0).take(),
            text_null("changes_incomplete"),
            boolean("is_undone").default(false).take(),
        ] {
            manager.alter_table(Table::alter().table("subagent_execution").add_column(column).take()).await?;
        }
        Ok(())
    }
}
