//! Whether the store of an earlier `midcourse mcp` with no server still holds work for its client.

use std::path::Path;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

/// A store that cannot be read has none.
pub async fn has_open_work(store: &Path) -> bool {
    const OPEN: &str =
        "SELECT 1 FROM subagent_execution WHERE status = 'RUNNING' OR delivery_status = 'PENDING' LIMIT 1";
    let options = SqliteConnectOptions::new().filename(store.join("midcourse.db"));
    let Ok(mut database) = SqliteConnection::connect_with(&options).await else { return false };
    let found = sqlx::query(OPEN).fetch_optional(&mut database).await;
    _ = database.close().await;
    matches!(found, Ok(Some(_)))
}
