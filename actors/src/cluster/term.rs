//! One term of a node: renews it, keeps a link to every other node, and looks for trees that have lost their owner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use entity::SessionId;
use futures::future::join_all;
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use protocol::Error;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::bus::NodeMessage;
use super::outgoing::Link;
use super::{Cluster, LocalTrees, incoming};
use crate::services::Services;

pub(crate) struct Term {
    pub(super) cluster: Arc<Cluster>,
    pub(super) services: Arc<Services>,
    pub(super) directory: Arc<dyn LocalTrees>,
    pub(super) epoch: i64,
    /// Where the other nodes reach this one. No other term has it, in this cluster or any other.
    pub(super) address: Uuid,
    pub(super) links: Mutex<HashMap<Uuid, Link>>,
    /// The trees that other nodes are known to own.
    pub(super) owners: Mutex<HashMap<SessionId, Link>>,
    /// A link has come up, or an owner may have gone.
    pub(super) links_changed: Notify,
    pub(super) ended: CancellationToken,
    goodbyes: Notify,
}

impl Term {
    pub(super) async fn begin(
        cluster: Arc<Cluster>,
        services: Arc<Services>,
        directory: Arc<dyn LocalTrees>,
    ) -> Result<Arc<Self>, Error> {
        let (address, asked) = (Uuid::new_v4(), (Instant::now(), SystemTime::now()));
        let messages = cluster.bus.listen(address).await?;
        let epoch = cluster.leases.begin_term(address).await?;
        let (links, owners, links_changed, ended, goodbyes) = Default::default();
        let term = Arc::new(Self {
            cluster,
            services,
            directory,
            epoch,
            address,
            links,
            owners,
            links_changed,
            ended,
            goodbyes,
        });
        tracing::info!(epoch, "This node has joined the cluster");

        term.directory.open(term.clone());
        term.spawn(term.clone().renew(term.extend(asked)));
        term.spawn(term.clone().answer(messages));
        // What goes wrong here is tried again on the next beat.
        _ = timeout(term.cluster.timing.heartbeat() * 3, term.meet_the_others()).await;
        Ok(term)
    }

    /// Takes up every tree that has work to do and no owner. Returns when the term has run out.
    pub async fn serve(self: &Arc<Self>) -> Error {
        let surveys = async {
            loop {
                if let Err(error) = self.survey().await {
                    tracing::debug!(%error, "The other nodes cannot be looked up");
                }
                _ = timeout(self.cluster.timing.heartbeat(), self.goodbyes.notified()).await;
            }
        };
        self.ended.run_until_cancelled(surveys).await;
        Error::Unavailable("This node could not renew its lease in time (lease_secs). Try again.".into())
    }

    pub(super) async fn say_goodbye(&self) {
        let others: Vec<_> = self.links.lock().drain().map(|(address, _)| address).collect();
        _ = timeout(self.cluster.timing.heartbeat(), self.cluster.bus.say_goodbye(others)).await;
    }

    /// The link to a node, which is made if there is none yet.
    pub(super) fn link(self: &Arc<Self>, address: Uuid) -> Link {
        self.links.lock().entry(address).or_insert_with(|| Link::open(self.clone(), address)).clone()
    }

    fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        actix::spawn(self.ended.clone().run_until_cancelled_owned(task));
    }

    async fn renew(self: Arc<Self>, mut safe_until: Instant) {
        let _ends_the_term = self.ended.drop_guard_ref();
        loop {
            let renewal = async {
                sleep(self.cluster.timing.heartbeat()).await;
                let asked = (Instant::now(), SystemTime::now());
                self.cluster.leases.renew(self.epoch).await.map(|is_renewed| is_renewed.then_some(asked))
            };
            match timeout_at(safe_until, renewal).await {
                Ok(Ok(Some(asked))) => safe_until = self.extend(asked),
                Ok(Err(error)) => tracing::debug!(%error, "The lease was not renewed"),
                Ok(Ok(None)) | Err(_) => return,
            }
        }
    }

    /// Counts from before the database was asked, so the machines' clocks need not agree on the time of day.
    fn extend(&self, (asked, asked_at): (Instant, SystemTime)) -> Instant {
        self.cluster.deadline.send_replace(asked_at + self.cluster.timing.safe());
        asked + self.cluster.timing.safe()
    }

    async fn answer(self: Arc<Self>, messages: impl Stream<Item = NodeMessage>) {
        let mut messages = std::pin::pin!(messages);
        while let Some(message) = messages.next().await {
            match message {
                NodeMessage::Dial { from, pipe } => {
                    self.link(from);
                    self.spawn(incoming::serve(self.clone(), pipe));
                }
                NodeMessage::Goodbye => self.goodbyes.notify_one(),
            }
        }
    }

    async fn meet_the_others(self: &Arc<Self>) -> Result<(), Error> {
        join_all(self.follow_nodes().await?.iter().map(Link::until_up)).await;
        Ok(())
    }

    async fn follow_nodes(self: &Arc<Self>) -> Result<Vec<Link>, Error> {
        // A node that dials while the list is being read is too new to be on it.
        let known: Vec<_> = self.links.lock().keys().copied().collect();
        let nodes = self.cluster.leases.nodes().await?;
        for gone in known.iter().filter(|address| !nodes.contains(address)) {
            self.links.lock().remove(gone).inspect(|link| link.close());
        }
        Ok(nodes.into_iter().filter(|node| *node != self.address).map(|node| self.link(node)).collect())
    }

    async fn survey(self: &Arc<Self>) -> Result<(), Error> {
        self.follow_nodes().await?;
        self.links_changed.notify_waiters();
        let unfinished = self.services.store.unfinished_trees().await?;
        self.services.hub.settle_statuses(&unfinished);
        self.directory.resume(self.cluster.leases.not_owned_elsewhere(self.epoch, &unfinished).await?);
        Ok(())
    }
}
