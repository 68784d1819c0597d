//! Several nodes on one PostgreSQL database, which pass commands and events to each other over NATS.
//!
//! A node works in terms. A term has an epoch, which its leases carry and its commits check, and lasts as long as the
//! node renews it. A tree stays with its owner for the whole term, so a node that knows the owner need not ask again.

mod bus;
mod incoming;
mod messages;
mod outgoing;
mod pipe;
mod placement;
mod term;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use entity::SessionId;
use parking_lot::Mutex;
use protocol::Error;
use protocol::limits::seconds;
use store::{Database, Leases};
use tokio::sync::watch;

use crate::services::Services;
use crate::session::Command;
use bus::Bus;

pub(crate) use placement::Place;
pub(crate) use term::Term;

/// What the cluster needs of this node's directory. Each call returns at once.
pub(crate) trait LocalTrees: Send + Sync {
    fn route(&self, root: SessionId, command: Command);

    /// Takes commands from now on, under this term.
    fn open(&self, term: Arc<Term>);

    /// Wakes those of these trees that are not on their way already.
    fn resume(&self, roots: BTreeSet<SessionId>);
}

pub(crate) struct Cluster {
    bus: Bus,
    leases: Leases,
    timing: Timing,
    /// When this node's commands must have ended, unless it has renewed its term by then.
    pub deadline: watch::Sender<SystemTime>,
    term: Mutex<Option<Arc<Term>>>,
}

/// Every time in a cluster follows from the length of the lease.
#[derive(Clone, Copy)]
struct Timing {
    lease: Duration,
}

impl Timing {
    fn new(lease_secs: f64) -> Self {
        Self { lease: seconds(lease_secs.max(1.0)) }
    }

    /// Between two renewals, two looks at the other nodes, and two signs of life on a pipe.
    fn heartbeat(self) -> Duration {
        (self.lease / 10).min(Duration::from_secs(1))
    }

    /// Breaks a pipe, early enough for an executor to end a dead owner's calls before its trees resume.
    fn silence(self) -> Duration {
        self.lease / 2
    }

    /// How long a node works on after asking for a renewal. The rest of the lease is for its commands to end.
    fn safe(self) -> Duration {
        self.lease * 3 / 4
    }

    /// How long a command waits for its tree to have an owner that can be reached.
    fn owner_wait(self) -> Duration {
        self.lease * 3 / 2
    }
}

/// Connects to NATS without joining anything, and returns its version.
pub(crate) async fn try_nats(nats_url: &str, lease_secs: f64) -> Result<String, Error> {
    Ok(Bus::connect(nats_url, Timing::new(lease_secs)).await?.version())
}

impl Cluster {
    /// Connects to NATS and registers in the database.
    pub async fn join(nats_url: &str, database: &Database, lease_secs: f64) -> Result<Arc<Self>, Error> {
        let timing = Timing::new(lease_secs);
        let bus = Bus::connect(nats_url, timing).await?;
        let leases = Leases::join(database, timing.lease).await?;
        let deadline = watch::Sender::new(SystemTime::UNIX_EPOCH);
        Ok(Arc::new(Self { bus, leases, timing, deadline, term: Mutex::default() }))
    }

    /// Ends the last term, whose trees must all be gone, and begins another.
    pub async fn begin_term(
        self: &Arc<Self>,
        services: &Arc<Services>,
        directory: Arc<dyn LocalTrees>,
    ) -> Result<Arc<Term>, Error> {
        self.hand_over().await?;
        let term = Term::begin(self.clone(), services.clone(), directory).await?;
        *self.term.lock() = Some(term.clone());
        Ok(term)
    }

    /// Stops talking to the other nodes. The trees stay this node's until it hands them over or its lease runs out.
    pub fn withdraw(&self) {
        if let Some(term) = self.term.lock().as_ref() {
            term.ended.cancel();
        }
    }

    /// Lets the other nodes have every tree at once.
    pub async fn hand_over(&self) -> Result<(), Error> {
        self.withdraw();
        let Some(term) = self.term.lock().clone() else { return Ok(()) };
        self.leases.end_term(term.epoch).await?;
        *self.term.lock() = None;
        term.say_goodbye().await;
        Ok(())
    }
}
