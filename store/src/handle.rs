//! The handle through which the runtime reads and commits.

use std::sync::Arc;

use protocol::Error;
use tokio::sync::{mpsc, oneshot, watch};

use crate::pool::Pool;
use crate::writer::{Commit, Writer};
use crate::{Database, Ids, NodeRegistration, Verbatim, Write};

/// A handle on the store. The writer ends with the last of them.
#[derive(Clone)]
pub struct Store {
    pub ids: Arc<Ids>,
    pub(crate) db: Verbatim<Pool>,
    commits: mpsc::UnboundedSender<Commit>,
    health: watch::Receiver<Result<(), Error>>,
}

impl Store {
    /// On PostgreSQL the writer is a task of the calling thread, which must be in a `LocalSet`.
    pub async fn start(db: Database) -> Result<Self, Error> {
        let ids = Arc::new(
            Ids::load(&db.reader).await?.for_node(db.registration.as_ref().and_then(NodeRegistration::number)),
        );
        let (commits, queue) = mpsc::unbounded_channel();
        let (report, health) = watch::channel(Ok(()));
        let store = Self { ids, db: db.reader.clone(), commits, health };
        Writer::start(db, queue, report)?;
        Ok(store)
    }

    /// Starts at once, and ends when all the writes are on disk. After an error they are all there or all absent.
    pub fn commit(&self, writes: Vec<Write>) -> impl Future<Output = Result<(), Error>> + use<> {
        let (done, result) = oneshot::channel();
        _ = self.commits.send(Commit { writes, done });
        async { result.await.unwrap_or_else(|_| Err(Error::interrupted())) }
    }

    /// For a tree that another node may have written: its next messages and tasks sort after all that it has.
    pub async fn catch_up_on_ids(&self) -> Result<(), Error> {
        Ok(self.ids.catch_up(&self.db).await?)
    }

    pub fn health(&self) -> Result<(), Error> {
        self.health.borrow().clone()
    }

    pub async fn until_healthy(&self) {
        _ = self.health.clone().wait_for(Result::is_ok).await;
    }
}
