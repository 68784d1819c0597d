//! Opens the database and brings it to the current format.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use migration::{Migrator, MigratorTrait};
use sea_orm::sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sea_orm::{
    DatabaseConnection, DatabaseTransaction, DbErr, SqliteTransactionMode, SqlxSqliteConnector, TransactionOptions,
    TransactionTrait,
};

use crate::Error;

const READERS: u32 = 4;
/// How long a write waits for another process, such as `midcourse user add`.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

/// One connection for writing and a pool for reading, so that no read waits for an fsync.
#[derive(Clone)]
pub(crate) struct Database {
    pub reader: DatabaseConnection,
    pub writer: DatabaseConnection,
}

impl Database {
    pub async fn open(data_dir: &Path) -> Result<Self, Error> {
        // Processes that start together take turns, so that only one of them migrates.
        let turn = lock_file(data_dir, "migrate.lock")?;
        turn.lock().map_err(|error| unusable(data_dir, error))?;

        let options = SqliteConnectOptions::new()
            .filename(data_dir.join("midcourse.db"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(BUSY_TIMEOUT);
        let writer = connect(options.clone(), 1).await.map_err(|error| unusable(data_dir, error))?;
        Migrator::up(&writer, None).await.map_err(|error| unusable(data_dir, error))?;
        let reader = connect(options, READERS).await.map_err(|error| unusable(data_dir, error))?;
        Ok(Self { reader, writer })
    }

    /// Takes the write lock at once: a deferred transaction cannot wait for it.
    pub async fn begin(&self) -> Result<DatabaseTransaction, DbErr> {
        let mode = Some(SqliteTransactionMode::Immediate);
        self.writer.begin_with_options(TransactionOptions { sqlite_transaction_mode: mode, ..Default::default() }).await
    }
}

/// Claims the data folder for one runtime, until the returned file is closed or the process dies.
pub(crate) fn claim(data_dir: &Path) -> Result<File, Error> {
    let file = lock_file(data_dir, "server.lock")?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::Conflict(format!(
            "Another Midcourse process is already using the data in {}. Stop it, or choose another data folder.",
            data_dir.display()
        ))),
        Err(TryLockError::Error(error)) => Err(unusable(data_dir, error)),
    }
}

async fn connect(options: SqliteConnectOptions, connections: u32) -> Result<DatabaseConnection, sea_orm::sqlx::Error> {
    let pool = SqlitePoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None);
    Ok(SqlxSqliteConnector::from_sqlx_sqlite_pool(pool.connect_with(options).await?))
}

fn lock_file(data_dir: &Path, name: &str) -> Result<File, Error> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(data_dir);
    made.and_then(|()| File::create(data_dir.join(name))).map_err(|error| unusable(data_dir, error))
}

fn unusable(data_dir: &Path, error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("The data in {} cannot be opened: {error}", data_dir.display()))
}
