//! Opens the database and brings it to the current format.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use migration::{Migrator, MigratorTrait};
use protocol::Error;
use sea_orm::sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sea_orm::{
    ConnAcquireErr, DatabaseConnection, DatabaseTransaction, DbErr, SqliteTransactionMode, SqlxSqliteConnector,
    TransactionOptions, TransactionTrait,
};
use tokio::sync::Mutex;

use crate::pool::Pool;
use crate::sqlite::{BUSY_TIMEOUT, Sqlite};
use crate::{NodeRegistration, Verbatim, postgres};

pub(crate) const SQLITE_FILE: &str = "midcourse.db";
const READERS: u32 = 4;
/// Small, since a connection empties its cache whenever another one has written.
const READER_CACHE_KIB: u32 = 256;
/// One connection for writing and a pool for reading, so that no read waits for an fsync.
#[derive(Clone)]
pub struct Database {
    pub reader: Verbatim<Pool>,
    pub writer: Pool,
    /// Absent on SQLite.
    pub registration: Option<NodeRegistration>,
    /// Absent on PostgreSQL.
    file: Option<Arc<Path>>,
    /// SQLite's own lock is polled, so a busy writer could keep it from the process's other connection.
    turn: Arc<Mutex<()>>,
}

pub type Transaction = Verbatim<DatabaseTransaction>;

impl Database {
    /// The PostgreSQL database at `url`, or else the SQLite one in the data folder.
    pub async fn open(data_dir: &Path, url: Option<&str>) -> Result<Self, Error> {
        let Some(url) = url else { return Self::open_sqlite(data_dir).await };
        let registration = NodeRegistration::default();
        let (reader, writer) = postgres::open(url, registration.clone()).await?;
        Ok(Self {
            reader: Verbatim(Pool::new(reader)),
            writer: Pool::new(writer),
            registration: Some(registration),
            file: None,
            turn: Arc::default(),
        })
    }

    async fn open_sqlite(data_dir: &Path) -> Result<Self, Error> {
        // Processes that start together take turns, so that only one of them migrates.
        let turn = lock_file(data_dir, "migrate.lock")?;
        turn.lock().map_err(|error| unusable(data_dir, error))?;

        let file = data_dir.join(SQLITE_FILE);
        let options = SqliteConnectOptions::new()
            .filename(&file)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // On macOS a plain fsync leaves the data in the drive's cache.
            .pragma("fullfsync", "ON")
            .busy_timeout(BUSY_TIMEOUT);
        let writer = connect(options.clone(), 1).await.map_err(|error| unusable(data_dir, error))?;
        Migrator::up(&writer, None).await.map_err(|error| unusable(data_dir, error))?;
        let options = options.pragma("cache_size", format!("-{READER_CACHE_KIB}"));
        let reader = connect(options, READERS).await.map_err(|error| unusable(data_dir, error))?;
        Ok(Self {
            reader: Verbatim(Pool::new(reader)),
            writer: Pool::new(writer),
            registration: None,
            file: Some(file.into()),
            turn: Arc::default(),
        })
    }

    pub(crate) fn connect_to_file(&self) -> Result<Option<Sqlite>, DbErr> {
        self.file.as_ref().map(|file| Sqlite::open(file, self.turn.clone())).transpose()
    }

    /// Claims a PostgreSQL database for one runtime, until it is released. SQLite's claim is that of its folder.
    pub async fn claim(&self) -> Result<(), Error> {
        let Some(registration) = &self.registration else { return Ok(()) };
        registration.take(&self.writer.postgres(), None).await
    }

    pub async fn release(&self) {
        if self.registration.is_some() {
            self.writer.postgres().close().await;
        }
    }

    /// If the writer's connection has fallen silent, so have the readers'.
    pub(crate) fn reconnect_if_silent(&self, error: &DbErr) {
        if matches!(error, DbErr::ConnectionAcquire(ConnAcquireErr::Timeout)) {
            self.writer.reconnect();
            self.reader.0.reconnect();
        }
    }

    /// Takes the write lock at once: a deferred transaction cannot wait for it.
    pub async fn begin(&self) -> Result<Transaction, DbErr> {
        let mode = Some(SqliteTransactionMode::Immediate);
        let options = TransactionOptions { sqlite_transaction_mode: mode, ..Default::default() };
        let _turn = self.turn.lock().await;
        let transaction = self.writer.within_deadline(self.writer.current().begin_with_options(options)).await??;
        if let Some(registration) = &self.registration {
            registration.check_epoch(&transaction).await?;
        }
        Ok(Verbatim(transaction))
    }

    /// For a transaction that reads before it writes. No other of its kind runs beside it, in any process.
    pub async fn begin_alone(&self) -> Result<Transaction, DbErr> {
        if self.registration.is_none() {
            return self.begin().await;
        }
        // Not on the writer's connection, since the turn can be long in coming.
        let transaction = self.reader.0.current().begin().await?;
        postgres::take_turn(&transaction).await?;
        Ok(Verbatim(transaction))
    }
}

/// Claims the data folder for one runtime, until the returned file is closed or the process dies.
pub fn claim(data_dir: &Path) -> Result<File, Error> {
    lock_folder(data_dir, File::try_lock)
}

/// The same for a node of a cluster, which may share its folder with the others.
pub fn share(data_dir: &Path) -> Result<File, Error> {
    lock_folder(data_dir, File::try_lock_shared)
}

fn lock_folder(data_dir: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> Result<File, Error> {
    let file = lock_file(data_dir, "server.lock")?;
    match lock(&file) {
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
