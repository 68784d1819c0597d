//! Commits a tree's steps in order, and carries out their effects once they are on disk.
//!
//! A transaction stays open while the tree's actors have messages in flight to each other. So all that one input sets
//! off is stored together, with one fsync: a call, the child it starts, and its result.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use entity::{SessionId, UserId};
use protocol::wire::grown::AnyEvent;
use protocol::wire::{Event, TreeStatus};
use protocol::{Error, frame};
use store::{Store, Write};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::watch::{Hub, Watcher};

/// Carried out in order, after the commit.
pub(crate) enum Effect {
    Emit {
        session: SessionId,
        run: Option<Arc<str>>,
        event: Box<AnyEvent>,
    },
    /// To all the user's connections, under the tree's id.
    Announce(Box<Event>),
    /// Sends `catch_up` and subscribes, with no event in between.
    Subscribe {
        watcher: Arc<Watcher>,
        session: SessionId,
        run: Option<Arc<str>>,
        catch_up: Vec<AnyEvent>,
    },
    /// Subscribes the parent's watchers to this child.
    Follow(SessionId),
    Status(SessionId, StatusCounts),
    Then(Box<dyn FnOnce() + Send>),
    /// The exception: done while the commit is under way. What it prepares must wait for the signal.
    Prepare(Box<dyn FnOnce(CommitSignal) + Send>),
}

/// A session's share of its tree's status.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct StatusCounts {
    pub running: bool,
    pub approvals: usize,
    pub questions: usize,
}

enum Entry {
    Step(Vec<Write>, Vec<Effect>),
    KeepOpen,
    Release,
    Abort,
}

/// Every actor of a tree has one, so the tree is gone when the last is dropped.
#[derive(Clone)]
pub(crate) struct Journal(mpsc::UnboundedSender<Entry>);

/// Travels with a message, and keeps the transaction open until the message has been handled.
pub(crate) struct TransactionGuard(Journal);

/// Fires once a transaction is on disk, and never if it fails.
#[derive(Clone, Default)]
pub(crate) struct CommitSignal(CancellationToken);

impl CommitSignal {
    pub async fn wait(&self) {
        self.0.cancelled().await;
    }

    pub fn fire(self) {
        self.0.cancel();
    }
}

impl Journal {
    pub fn new() -> (Self, Entries) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), Entries(receiver))
    }

    pub fn record(&self, writes: Vec<Write>, effects: Vec<Effect>) {
        if !writes.is_empty() || !effects.is_empty() {
            _ = self.0.send(Entry::Step(writes, effects));
        }
    }

    /// Waits until the steps so far are on disk, or lost.
    pub async fn until_committed(&self) {
        let (sender, committed) = oneshot::channel::<()>();
        self.record(Vec::new(), vec![Effect::Then(Box::new(|| drop(sender)))]);
        _ = committed.await;
    }

    /// Gives the tree up, with everything that is not yet committed.
    pub fn abort(&self) {
        _ = self.0.send(Entry::Abort);
    }

    pub fn keep_open(&self) -> TransactionGuard {
        _ = self.0.send(Entry::KeepOpen);
        TransactionGuard(self.clone())
    }
}

impl Drop for TransactionGuard {
    fn drop(&mut self) {
        _ = self.0.0.send(Entry::Release);
    }
}

/// The reading end of a journal.
pub(crate) struct Entries(mpsc::UnboundedReceiver<Entry>);

impl Entries {
    /// Runs until the tree is halted or a commit fails. What is not committed by then is lost, as in a crash.
    pub async fn commit(
        &mut self,
        store: &Store,
        publisher: &mut EventPublisher,
        halt: &CancellationToken,
    ) -> Result<(), Error> {
        let mut halted = std::pin::pin!(halt.cancelled());
        loop {
            let (writes, mut effects) = tokio::select! {
                biased;
                () = &mut halted => return Ok(()),
                transaction = self.next_transaction() => transaction.ok_or_else(Error::interrupted)?,
            };
            let commit = (!writes.is_empty()).then(|| (Instant::now(), store.commit(writes)));
            let signal = prepare(&mut effects);
            if let Some((began, committed)) = commit {
                committed.await?;
                publisher.metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
            }
            if let Some(signal) = signal {
                signal.fire();
                // The requests go out first, so that the models work while the events are sent.
                tokio::task::yield_now().await;
            }
            publisher.carry_out(effects);
        }
    }

    /// Waits until every actor of the tree is gone, and so every tool has ended.
    pub async fn until_closed(mut self) {
        while self.0.recv().await.is_some() {}
    }

    pub async fn next_transaction(&mut self) -> Option<(Vec<Write>, Vec<Effect>)> {
        let (mut writes, mut effects, mut guards) = (Vec::new(), Vec::new(), 0);
        let mut entry = self.0.recv().await?;
        loop {
            match entry {
                Entry::Step(more_writes, more_effects) => {
                    writes.extend(more_writes);
                    effects.extend(more_effects);
                }
                Entry::KeepOpen => guards += 1,
                Entry::Release => guards -= 1,
                Entry::Abort => return None,
            }
            // Awaiting here would yield to the sessions, and a fast stream could keep the queue from ever emptying.
            entry = match self.0.try_recv() {
                Ok(next) => next,
                Err(_) if guards == 0 => return Some((writes, effects)),
                Err(_) => self.0.recv().await?,
            };
        }
    }
}

/// Takes out and starts what can be done meanwhile. Returns its signal, if there is any such thing.
pub(crate) fn prepare(effects: &mut Vec<Effect>) -> Option<CommitSignal> {
    let mut signal = None;
    for effect in effects.extract_if(.., |effect| matches!(effect, Effect::Prepare(_))) {
        if let Effect::Prepare(prepare) = effect {
            prepare(signal.get_or_insert_with(CommitSignal::default).clone());
        }
    }
    signal
}

/// Carries out a tree's effects.
pub(crate) struct EventPublisher {
    hub: Arc<Hub>,
    metrics: Arc<Metrics>,
    user: UserId,
    root: SessionId,
    counts_by_session: BTreeMap<SessionId, StatusCounts>,
    announced: TreeStatus,
}

impl EventPublisher {
    pub fn new(hub: Arc<Hub>, metrics: Arc<Metrics>, root: &entity::session::Model) -> Self {
        let announced = TreeStatus { parent_session_id: root.parent_session_id, ..TreeStatus::default() };
        Self { hub, metrics, user: root.user_id, root: root.id, counts_by_session: BTreeMap::new(), announced }
    }

    /// Sends the watchers away for a fresh snapshot, after a commit whose events they may never get.
    pub fn resync_watchers(&self) {
        self.hub.resync(self.user, self.root);
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        let mut counts_changed = false;
        for effect in effects {
            match effect {
                Effect::Emit { session, run, event } => {
                    self.metrics.observe(&event);
                    self.hub.publish(self.root, session, || frame::encode(&event, Some(session), run.as_deref()));
                }
                Effect::Announce(event) => {
                    if matches!(*event, Event::SessionDeleted {}) {
                        self.hub.forget_tree(self.user, self.root);
                    }
                    self.hub.announce(self.user, &event.frame(Some(self.root), None));
                }
                Effect::Subscribe { watcher, session, run, catch_up } => {
                    for event in catch_up {
                        watcher.send(frame::encode(&event, Some(session), run.as_deref()));
                    }
                    self.hub.subscribe(&watcher, session, self.root);
                }
                Effect::Follow(child) => self.hub.follow(self.root, child),
                Effect::Status(session, counts) => {
                    counts_changed = true;
                    if !counts.running && session != self.root {
                        self.hub.unfollow(self.root, session);
                    }
                    match counts.running {
                        true => self.counts_by_session.insert(session, counts),
                        false => self.counts_by_session.remove(&session),
                    };
                }
                Effect::Then(action) => action(),
                Effect::Prepare(_) => {}
            }
        }
        // Once per transaction, so that the moment between a corrected run and the next does not show.
        if counts_changed {
            self.announce_status();
        }
    }

    fn announce_status(&mut self) {
        let asking = self.counts_by_session.iter().filter(|(_, counts)| counts.approvals + counts.questions > 0);
        let status = TreeStatus {
            tree_running: !self.counts_by_session.is_empty(),
            tree_pending_approval_count: self.counts_by_session.values().map(|counts| counts.approvals).sum(),
            tree_pending_question_count: self.counts_by_session.values().map(|counts| counts.questions).sum(),
            asking_session_ids: asking.map(|(session, _)| *session).collect(),
            parent_session_id: self.announced.parent_session_id,
        };
        if status != self.announced {
            self.announced = status.clone();
            self.hub.set_status(self.user, self.root, status);
        }
    }
}
