//! Which servers use a PostgreSQL database, and which of them owns each tree. SQLite has a lock file instead.

use sea_orm_migration::prelude::*;
use sea_orm_migration::sea_orm::DbBackend;

const TABLES: &str = "
    CREATE TABLE node (
        seat integer PRIMARY KEY,
        process text NOT NULL UNIQUE,
        seen_at timestamptz NOT NULL
    );
    CREATE TABLE term (
        epoch bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        address text NOT NULL,
        expires_at timestamptz NOT NULL
    );
    CREATE TABLE lease (
        session_id bigint PRIMARY KEY,
        epoch bigint NOT NULL REFERENCES term ON DELETE CASCADE
    );
    CREATE INDEX lease_by_epoch ON lease (epoch);";

#[derive(DeriveMigrationName)]
pub struct Migration;

#[async_trait::async_trait]
impl MigrationTrait for Migration {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        if manager.get_database_backend() == DbBackend::Postgres {
            manager.get_connection().execute_unprepared(TABLES).await?;
        }
        Ok(())
    }
}
