//! The only writer: commits whatever has queued up as one transaction, so that one fsync serves many trees.

use std::time::Duration;

use entity::{SessionId, receipt};
use protocol::Error;
use sea_orm::{DbErr, EntityTrait, IntoActiveModel};
use tokio::sync::{mpsc, oneshot, watch};

use crate::sqlite::Sqlite;
use crate::write::{self, Failed};
use crate::{Database, Write};

const COMMITS_PER_TRANSACTION: usize = 512;
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// More than a usual transaction writes, so that a disk with a few bytes left does not count as recovered.
const PROBE_BYTES: usize = 256 << 10;

/// Writes that stand or fall together.
pub(crate) struct Commit {
    pub writes: Vec<Write>,
    pub done: oneshot::Sender<Result<(), Error>>,
}

pub(crate) struct Writer {
    db: Database,
    sqlite: Option<Sqlite>,
    /// One commit per tree at most, since a journal awaits each before the next.
    queue: mpsc::UnboundedReceiver<Commit>,
    health: watch::Sender<Result<(), Error>>,
    #[cfg(feature = "test-support")]
    acknowledgements: crate::test_support::Acknowledgements,
}

impl Writer {
    pub fn start(
        db: Database,
        queue: mpsc::UnboundedReceiver<Commit>,
        health: watch::Sender<Result<(), Error>>,
    ) -> Result<(), Error> {
        let writer = Self {
            sqlite: db.connect_to_file()?,
            db,
            queue,
            health,
            #[cfg(feature = "test-support")]
            acknowledgements: Default::default(),
        };
        if writer.sqlite.is_none() {
            tokio::task::spawn_local(writer.run());
        } else {
            let runtime = tokio::runtime::Handle::current();
            let started =
                std::thread::Builder::new().name("writer".into()).spawn(move || runtime.block_on(writer.run()));
            started.map_err(|error| Error::Unavailable(format!("The store's thread cannot start: {error}")))?;
        }
        Ok(())
    }

    async fn run(mut self) {
        let mut batch = Vec::new();
        while self.queue.recv_many(&mut batch, COMMITS_PER_TRANSACTION).await > 0 {
            let Err(failed) = self.transact(&batch).await else {
                for commit in batch.drain(..) {
                    _ = commit.done.send(Ok(()));
                }
                continue;
            };
            let (Failed::RolledBack(cause) | Failed::Uncertain(cause)) = &failed;
            let error = Error::from(cause.clone());
            tracing::error!(%cause, "A commit failed");
            self.db.reconnect_if_silent(cause);

            if self.probe().await.is_err() {
                self.health.send_modify(|health| *health = Err(error.clone()));
                for commit in batch.drain(..) {
                    _ = commit.done.send(Err(error.clone()));
                }
                self.await_recovery(&error).await;
            } else if matches!(failed, Failed::RolledBack(_)) {
                self.commit_singly(batch.drain(..)).await;
            } else {
                for commit in batch.drain(..) {
                    _ = commit.done.send(Err(error.clone()));
                }
            }
        }
    }

    async fn transact(&mut self, commits: &[Commit]) -> Result<(), Failed> {
        let writes = commits.iter().flat_map(|commit| &commit.writes);
        if let Some(sqlite) = &mut self.sqlite {
            sqlite.transact(writes).await?;
        } else {
            let transact = async {
                let transaction = self.db.begin().await.map_err(Failed::RolledBack)?;
                write::apply(&transaction, writes).await.map_err(Failed::RolledBack)?;
                transaction.commit().await.map_err(Failed::Uncertain)
            };
            self.db.writer.within_deadline(transact).await.map_err(Failed::Uncertain)??;
        }
        #[cfg(feature = "test-support")]
        self.acknowledgements.acknowledge().map_err(Failed::Uncertain)?;
        Ok(())
    }

    /// Storage works, so some write was bad. Only its own commit fails.
    async fn commit_singly(&mut self, commits: impl Iterator<Item = Commit>) {
        for commit in commits {
            let result = self.transact(std::slice::from_ref(&commit)).await;
            _ = commit.done.send(result.map_err(|(Failed::RolledBack(cause) | Failed::Uncertain(cause))| cause.into()));
        }
    }

    /// Refuses every commit at once, until a probe gets through.
    async fn await_recovery(&mut self, error: &Error) {
        let mut probes = tokio::time::interval(PROBE_INTERVAL);
        probes.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                commit = self.queue.recv() => match commit {
                    Some(commit) => _ = commit.done.send(Err(error.clone())),
                    None => return,
                },
                _ = probes.tick() => if self.probe().await.is_ok() { break },
            }
        }
        tracing::info!("Storage works again");
        self.health.send_modify(|health| *health = Ok(()));
    }

    async fn probe(&self) -> Result<(), DbErr> {
        let key = format!("probe-{}", uuid::Uuid::new_v4());
        let row = receipt::Model { key: key.clone(), session_id: SessionId(0), reply: " ".repeat(PROBE_BYTES).into() };
        let inserted = receipt::Entity::insert(row.into_active_model()).exec_without_returning(&self.db.writer).await;
        inserted.inspect_err(|error| self.db.reconnect_if_silent(error))?;
        receipt::Entity::delete_by_id(key).exec(&self.db.writer).await.map(drop)
    }
}
