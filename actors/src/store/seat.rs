//! A process's right to write to PostgreSQL: a lock on its writer's connection, and a row that outlasts the connection.
//!
//! The lock refuses a second server. The row tells a server that reconnects whether another has been there meanwhile,
//! in which case what it has in memory is stale, and it never writes again.

use std::sync::{Arc, OnceLock};

use sea_orm::sqlx::postgres::{PgConnection, PgPool};
use sea_orm::sqlx::{self, Connection, Executor};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::postgres::LOCKS;
use crate::Error;

/// The seat of a server that has the database to itself, and the key of its lock.
const ALONE: i32 = -1;
const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Empty in a process that only manages accounts.
#[derive(Clone, Default)]
pub(crate) struct Seat {
    process: Arc<OnceLock<String>>,
    lost: CancellationToken,
}

impl Seat {
    pub(super) async fn take(&self, writer: &PgPool) -> Result<(), Error> {
        let process = Uuid::new_v4().to_string();
        let taken = async {
            let mut connection = writer.acquire().await?;
            let mut transaction = connection.begin().await?;
            lock(&mut transaction).await?;
            transaction.execute("DELETE FROM node").await?;
            let insert = sqlx::query("INSERT INTO node VALUES ($1, $2, now())").bind(ALONE).bind(&process);
            transaction.execute(insert).await?;
            transaction.commit().await?;
            self.process.get_or_init(|| process);
            Ok(())
        };
        taken.await.map_err(|error: sqlx::Error| match error.as_database_error().and_then(|error| error.code()) {
            Some(code) if code == LOCK_NOT_AVAILABLE => Error::Conflict(
                "Another Midcourse process is already using this PostgreSQL database. Stop it first.".into(),
            ),
            _ => Error::Unavailable(format!("Storage is failing: {error}")),
        })
    }

    /// The lock also waits for the old connection to end, so that none of its commits can land later.
    pub(super) async fn retake(&self, connection: &mut PgConnection) -> Result<(), sqlx::Error> {
        let Some(process) = self.process.get() else { return Ok(()) };
        let locked = async {
            let mut transaction = connection.begin().await?;
            let locked = lock(&mut transaction).await;
            transaction.rollback().await.and(locked)
        };
        let locked = locked.await;
        if connection.fetch_optional(sqlx::query("SELECT FROM node WHERE process = $1").bind(process)).await?.is_none()
        {
            self.lost.cancel();
            return Err(sqlx::Error::Protocol("another process has taken this one's place".into()));
        }
        locked
    }

    pub async fn until_lost(&self) -> Error {
        self.lost.cancelled().await;
        Error::Conflict("Another Midcourse process took over the database while this one was cut off from it.".into())
    }
}

/// Lasts as long as the connection. The wait is for PostgreSQL to notice that a process has just died.
async fn lock(transaction: &mut PgConnection) -> Result<(), sqlx::Error> {
    transaction.execute("SET LOCAL lock_timeout = '1s'").await?;
    transaction.execute(sqlx::query("SELECT pg_advisory_lock($1, $2)").bind(LOCKS).bind(ALONE)).await.map(drop)
}
