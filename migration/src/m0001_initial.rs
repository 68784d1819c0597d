//! The first format: users, sessions, transcripts, executions and prompts.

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
        for table in tables() {
            manager.create_table(table).await?;
        }
        for index in indexes() {
            manager.create_index(index).await?;
        }
        Ok(())
    }
}

fn tables() -> Vec<TableCreateStatement> {
    vec![
        table("user", [big_pk_auto("id"), text_uniq("name"), boolean("is_admin"), time("created_at")]),
        table(
            "token",
            [big_pk_auto("id"), big_integer("user_id"), text_uniq("hash"), text("label"), time("created_at")],
        ),
        table("id_floor", [text("table_name").primary_key().take(), big_integer("highest")]),
        table("receipt", [text("key").primary_key().take(), big_integer("session_id"), json("reply")]),
        table("import_note", [text("key").primary_key().take(), json("note")]),
        table("agent", [id("session_id"), json("definition")]),
        table(
            "session",
            [
                id("id"),
                big_integer("user_id"),
                text("session_type"),
                big_integer_null("parent_session_id"),
                text("title"),
                text("execution_mode"),
                text("permission_level"),
                text("workspace"),
                text("model"),
                big_integer_null("token_budget"),
                text_null("executor"),
                json("grants"),
                text("phase"),
                json_null("run"),
                big_integer("attempts"),
                json("usage"),
                time("created_at"),
                time("updated_at"),
            ],
        ),
        table(
            "message",
            [
                id("id"),
                big_integer("session_id"),
                big_integer_null("position"),
                text("role"),
                text("content"),
                text_null("thinking"),
                json_null("tool_calls"),
                text_null("tool_call_id"),
                json_null("metadata"),
                json_null("file_changes"),
                json_null("replay"),
                json_null("seen"),
                time("created_at"),
            ],
        ),
        table(
            "subagent_execution",
            [
                id("id"),
                big_integer("user_id"),
                big_integer("parent_session_id"),
                big_integer("child_session_id"),
                text_null("agent_type"),
                text("invocation_type"),
                text_null("parent_tool_call_id"),
                text("task_description"),
                text("status"),
                text_null("end_reason"),
                text("delivery_status"),
                text_null("result"),
                text_null("error"),
                json("file_changes"),
                json_null("branch"),
                time("started_at"),
                timestamp_with_time_zone_null("completed_at"),
                big_integer_null("execution_start_message_id"),
                big_integer_null("final_message_id"),
                big_integer("total_rounds"),
                big_integer("total_tool_calls"),
                big_integer("total_prompt_tokens"),
                big_integer("total_completion_tokens"),
                big_integer("total_cached_tokens"),
                big_integer("total_cost_nanos"),
            ],
        ),
        table(
            "file_change",
            [
                id("id"),
                big_integer("session_id"),
                text("path"),
                text("change_type"),
                big_integer("lines_added"),
                big_integer("lines_deleted"),
                text("patch"),
            ],
        ),
        table(
            "prompt",
            [
                text("request_id").primary_key().take(),
                big_integer("session_id"),
                big_integer("message_id"),
                big_integer("call_index"),
                json("request"),
                json_null("answer"),
                boolean("open"),
                time("created_at"),
            ],
        ),
    ]
}

fn indexes() -> Vec<IndexCreateStatement> {
    vec![
        index("session_by_user", "session", &["user_id", "session_type", "created_at", "id"]),
        index("session_by_parent", "session", &["parent_session_id"]),
        // The three partial indexes keep start-up flat, however much finished history there is.
        index("session_unfinished", "session", &["id"]).and_where(Expr::col("run").is_not_null()).take(),
        index("execution_unfinished", "subagent_execution", &["id"])
            .and_where(Expr::col("completed_at").is_null())
            .take(),
        index("message_in_inbox", "message", &["position", "session_id"])
            .and_where(Expr::col("position").is_null())
            .take(),
        index("execution_by_parent", "subagent_execution", &["parent_session_id"]),
        // One for each of the audit's filters, so that a rare value is found without reading the rest.
        index("execution_by_start", "subagent_execution", &["started_at", "id"]),
        index("execution_by_user", "subagent_execution", &["user_id", "started_at", "id"]),
        index("execution_by_status", "subagent_execution", &["status", "started_at", "id"]),
        index("execution_by_end_reason", "subagent_execution", &["end_reason", "started_at", "id"])
            .and_where(Expr::col("end_reason").is_not_null())
            .take(),
        index("execution_by_invocation", "subagent_execution", &["invocation_type", "started_at", "id"]),
        index("message_by_position", "message", &["session_id", "position"]).unique().take(),
        index("file_change_by_session", "file_change", &["session_id"]),
        index("prompt_by_session", "prompt", &["session_id", "message_id"]),
        index("receipt_by_session", "receipt", &["session_id"]),
    ]
}

fn table(name: &'static str, columns: impl IntoIterator<Item = ColumnDef>) -> TableCreateStatement {
    let mut table = Table::create();
    for column in columns {
        table.col(column);
    }
    table.table(name).take()
}

fn index(name: &str, table: &'static str, columns: &[&'static str]) -> IndexCreateStatement {
    let mut index = Index::create();
    for column in columns {
        index.col(*column);
    }
    index.name(name).table(table).take()
}

/// A key that the runtime chooses, so that a decision can name a row before it is written.
fn id(name: &'static str) -> ColumnDef {
    big_integer(name).primary_key().take()
}

fn time(name: &'static str) -> ColumnDef {
    timestamp_with_time_zone(name)
}
