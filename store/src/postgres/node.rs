//! A process's right to write to PostgreSQL: a lock on its writer's connection, and a row that outlasts the connection.
//!
//! The lock keeps a lone server and any other process apart. The row tells a server that reconnects whether another has
//! had its number meanwhile, in which case what it has in memory is stale, and it never writes again.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use protocol::Error;
use sea_orm::sqlx::postgres::{PgConnection, PgPool};
use sea_orm::sqlx::{self, Connection, Executor, query, query_scalar};
use sea_orm::{ConnectionTrait, DatabaseTransaction, DbErr};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{LOCKS, TURN_LOCK, sql};

/// The most nodes that a cluster can have. A node's number is the last two digits of the ids that it gives out.
pub(crate) const MAX_NODES: i32 = 100;
/// The number of a server that has the database to itself. The nodes of a cluster share its lock.
const ALONE: i32 = -1;
const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Empty in a process that only manages accounts.
#[derive(Clone, Default)]
pub struct NodeRegistration {
    registered: Arc<OnceLock<Registered>>,
    lost: CancellationToken,
}

struct Registered {
    number: i32,
    process: String,
    /// Present in a cluster.
    lease: Option<Duration>,
    epoch: AtomicI64,
}

impl NodeRegistration {
    /// A number in a cluster whose leases have this length, or else the whole database.
    pub(crate) async fn take(&self, writer: &PgPool, lease: Option<Duration>) -> Result<(), Error> {
        let mut connection = writer.acquire().await?;
        let mut transaction = connection.begin().await?;
        transaction.execute(query("SELECT pg_advisory_xact_lock($1, $2)").bind(LOCKS).bind(TURN_LOCK)).await?;
        let number = if lease.is_some() { longest_unused(&mut transaction).await? } else { ALONE };
        lock(&mut transaction, number, "3s").await.map_err(|error| {
            match error.as_database_error().and_then(|error| error.code()) {
            Some(code) if code == LOCK_NOT_AVAILABLE => Error::Conflict(
                "Another Midcourse process is already using this PostgreSQL database. Stop it, or make them a cluster \
                 by giving every server the same nats_url."
                    .into(),
            ),
            _ => error.into(),
        }
        })?;

        let process = Uuid::new_v4().to_string();
        transaction
            .execute(query("DELETE FROM node WHERE $1 = $2 OR seat IN ($1, $2)").bind(number).bind(ALONE))
            .await?;
        transaction.execute(query("INSERT INTO node VALUES ($1, $2, now())").bind(number).bind(&process)).await?;
        transaction.commit().await?;
        self.registered.get_or_init(|| Registered { number, process, lease, epoch: AtomicI64::new(0) });
        Ok(())
    }

    /// The lock also waits for the old connection to end, so that none of its commits can land later.
    pub(crate) async fn retake(&self, connection: &mut PgConnection) -> Result<(), sqlx::Error> {
        let Some(Registered { number, process, .. }) = self.registered.get() else { return Ok(()) };
        let mut transaction = connection.begin().await?;
        let locked = lock(&mut transaction, *number, "1s").await;
        transaction.rollback().await?;
        if connection.fetch_optional(query("SELECT FROM node WHERE process = $1").bind(process)).await?.is_none() {
            self.lost.cancel();
            return Err(sqlx::Error::Protocol(replaced().to_string()));
        }
        locked
    }

    pub async fn until_lost(&self) -> Error {
        self.lost.cancelled().await;
        replaced()
    }

    /// Absent outside a cluster.
    pub(crate) fn number(&self) -> Option<i32> {
        self.registered.get().map(|registered| registered.number).filter(|number| *number != ALONE)
    }

    pub(crate) fn process(&self) -> Option<&str> {
        self.registered.get().map(|registered| registered.process.as_str())
    }

    /// A process that has lost its registration gets no epoch.
    pub(crate) fn enter_term(&self, epoch: Option<i64>) -> Result<i64, Error> {
        let Some((registered, epoch)) = self.registered.get().zip(epoch) else {
            self.lost.cancel();
            return Err(replaced());
        };
        registered.epoch.store(epoch, Ordering::Relaxed);
        Ok(epoch)
    }

    /// Fails unless this node's term is still running, and keeps it from being ended before the transaction has.
    pub(crate) async fn check_epoch(&self, transaction: &DatabaseTransaction) -> Result<(), DbErr> {
        let Some(Registered { lease: Some(lease), epoch, .. }) = self.registered.get() else { return Ok(()) };
        // A node that is paused in the middle of the transaction is cut off before its lease runs out.
        let check = "SELECT set_config('idle_in_transaction_session_timeout', $2, true) FROM term \
                     WHERE epoch = $1 AND expires_at > clock_timestamp() FOR KEY SHARE";
        let patience = (lease.as_millis() / 2).min(i32::MAX as u128).to_string();
        let term =
            transaction.query_one_raw(sql(check, [epoch.load(Ordering::Relaxed).into(), patience.into()])).await?;
        term.map(drop).ok_or_else(|| DbErr::Custom("this node's lease has run out".into()))
    }
}

async fn longest_unused(transaction: &mut PgConnection) -> Result<i32, Error> {
    let free = "SELECT seat FROM generate_series(0, $1 - 1) seat LEFT JOIN node USING (seat) \
                WHERE seen_at IS NULL OR seen_at < now() - interval '1 minute' ORDER BY seen_at NULLS FIRST, seat LIMIT 1";
    let free = query_scalar(free).bind(MAX_NODES).fetch_optional(transaction).await?;
    free.ok_or_else(|| {
        Error::Limit(format!("{MAX_NODES} nodes have run in the last minute, which is all a cluster can have."))
    })
}

/// Lasts as long as the connection. The wait is for PostgreSQL to notice that a process has just died.
async fn lock(transaction: &mut PgConnection, number: i32, wait: &str) -> Result<(), sqlx::Error> {
    transaction.execute(query("SELECT set_config('lock_timeout', $1, true)").bind(wait)).await?;
    let lock = query("SELECT pg_advisory_lock_shared($1, $2), pg_advisory_lock($1, $3)");
    transaction.execute(lock.bind(LOCKS).bind(ALONE).bind(number)).await.map(drop)
}

fn replaced() -> Error {
    Error::Conflict("Another Midcourse process took over the database while this one was cut off from it.".into())
}
