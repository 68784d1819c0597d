//! The only writer: commits whatever has queued up as one transaction, so that one fsync serves many trees.

use std::time::Duration;

use entity::{SessionId, receipt};
use sea_orm::{DbErr, EntityTrait, IntoActiveModel};
use tokio::sync::{mpsc, oneshot, watch};

use super::{Database, Write, write};
use crate::Error;

const COMMITS_PER_TRANSACTION: usize = 512;
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// More than a usual transaction writes, so that a disk with a few bytes left does not count as recovered.
const PROBE_BYTES: usize = 256 << 10;

/// Writes that stand or fall together.
pub(super) struct Commit {
    pub writes: Vec<Write>,
    pub done: oneshot::Sender<Result<(), Error>>,
}

enum Failed {
    RolledBack(DbErr),
    /// The commit itself failed, so the writes may or may not be stored, and must not be tried again.
    Uncertain(DbErr),
}

pub(super) struct Writer {
    pub db: Database,
    /// One commit per tree at most, since a journal awaits each before the next.
    pub queue: mpsc::UnboundedReceiver<Commit>,
    pub health: watch::Sender<Result<(), Error>>,
}

impl Writer {
    pub async fn run(mut self) {
        let mut batch = Vec::new();
        while self.queue.recv_many(&mut batch, COMMITS_PER_TRANSACTION).await > 0 {
            let Err(failed) = self.transact(&batch).await else {
                batch.drain(..).for_each(|commit| _ = commit.done.send(Ok(())));
                continue;
            };
            let (Failed::RolledBack(cause) | Failed::Uncertain(cause)) = &failed;
            let error = Error::from(cause.clone());
            tracing::error!(%cause, "A commit failed");

            if self.probe().await.is_err() {
                self.health.send_modify(|health| *health = Err(error.clone()));
                batch.drain(..).for_each(|commit| _ = commit.done.send(Err(error.clone())));
                self.await_recovery(&error).await;
            } else if matches!(failed, Failed::RolledBack(_)) {
                self.commit_singly(batch.drain(..)).await;
            } else {
                batch.drain(..).for_each(|commit| _ = commit.done.send(Err(error.clone())));
            }
        }
    }

    async fn transact(&self, commits: &[Commit]) -> Result<(), Failed> {
        let transaction = self.db.begin().await.map_err(Failed::RolledBack)?;
        let writes = commits.iter().flat_map(|commit| &commit.writes);
        write::apply(&transaction, writes).await.map_err(Failed::RolledBack)?;
        let committed = transaction.commit().await;
        #[cfg(test)]
        let committed = committed.and_then(|()| crate::tests::lost_acknowledgements::acknowledge());
        committed.map_err(Failed::Uncertain)
    }

    /// Storage works, so some write was bad. Only its own commit fails.
    async fn commit_singly(&self, commits: impl Iterator<Item = Commit>) {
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
        receipt::Entity::insert(row.into_active_model()).exec_without_returning(&self.db.writer).await?;
        receipt::Entity::delete_by_id(key).exec(&self.db.writer).await.map(drop)
    }
}
