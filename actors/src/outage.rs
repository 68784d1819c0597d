//! Halts every tree while PostgreSQL is out of reach or this node's lease has run out, and resumes them afterwards.
//!
//! Another server may resume this one's runs by then. Nor could this one check a user's request to stop them. So no
//! command runs on without the database.

use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use protocol::Error;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::cluster::{Cluster, Term};
use crate::directory::{Close, Directory, HaltedByStorage, Open, Resume};
use crate::services::Services;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// Less than the time after which PostgreSQL frees the lock of a silent connection.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

pub(crate) struct Outages {
    pub services: Arc<Services>,
    pub directory: Addr<Directory>,
    pub cluster: Option<Arc<Cluster>>,
}

impl Outages {
    /// Opens the directory and wakes the unfinished trees. In a cluster that takes a new term, which then finds them.
    pub async fn resume(&self) -> Result<Option<Arc<Term>>, Error> {
        let Some(cluster) = &self.cluster else {
            let unfinished = self.services.store.unfinished_trees().await?;
            self.directory.do_send(Open(None));
            self.directory.do_send(Resume(unfinished));
            return Ok(None);
        };
        cluster.begin_term(&self.services, Arc::new(self.directory.clone())).await.map(Some)
    }

    pub async fn supervise(self, mut term: Option<Arc<Term>>) {
        loop {
            let error = tokio::select! {
                error = self.until_failing() => error,
                Some(error) = async { Some(term.as_ref()?.serve().await) } => error,
            };
            tracing::warn!(%error, "Every run on this server is halted");
            *self.services.outage.lock() = Err(error);
            self.halt().await;

            term = loop {
                self.services.store.until_healthy().await;
                match self.resume_after_outage().await {
                    Ok(term) => break term,
                    Err(error) => tracing::debug!(%error, "The database is not back yet"),
                }
                sleep(CHECK_INTERVAL).await;
            };
            *self.services.outage.lock() = Ok(());
            tracing::info!("The runs resume");
        }
    }

    async fn resume_after_outage(&self) -> Result<Option<Arc<Term>>, Error> {
        self.directory.do_send(HaltedByStorage(self.services.store.unfinished_trees().await?));
        self.resume().await
    }

    /// Only a statement shows that a connection is gone. This one also makes a new connection take the lock again.
    async fn until_failing(&self) -> Error {
        loop {
            sleep(CHECK_INTERVAL).await;
            match timeout(ANSWER_WITHIN, self.services.store.commit(Vec::new())).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => return error,
                Err(_) => return Error::Unavailable("Storage is failing: the database does not answer.".into()),
            }
        }
    }

    async fn halt(&self) {
        let (report, closed) = oneshot::channel();
        _ = self.directory.send(Close(report)).await;
        if let Some(cluster) = self.cluster.as_ref() {
            cluster.withdraw();
        }
        // Once so that executors end their calls, and again for what a last commit has announced since.
        self.services.hub.resync_all();
        _ = closed.await;
        self.services.hub.resync_all();
    }
}
