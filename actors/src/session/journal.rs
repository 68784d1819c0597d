//! Commits a tree's steps in order, and carries out their effects once they are on disk.
//!
//! A transaction stays open while the tree's actors have messages in flight to each other. So all that one input sets
//! off is stored together, with one fsync: a call, the child it starts, and its result.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use entity::{SessionId, UserId};
use protocol::Error;
use protocol::wire::TreeStatus;
use store::{Store, Write};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::step::{Effect, Standing};
use crate::metrics::Metrics;
use crate::watch::Hub;

enum Entry {
    Step(Vec<Write>, Vec<Effect>),
    Hold,
    Release,
    Abort,
}

/// Every actor of a tree has one, so the tree is gone when the last is dropped.
#[derive(Clone)]
pub(crate) struct Journal(mpsc::UnboundedSender<Entry>);

/// Travels with a message, and keeps the transaction open until the message has been handled.
pub(crate) struct Hold(Journal);

/// Given once a transaction is on disk, and never if it fails.
#[derive(Clone, Default)]
pub(crate) struct Cue(CancellationToken);

impl Cue {
    pub async fn given(&self) {
        self.0.cancelled().await;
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

    /// Gives the tree up, with everything that is not yet committed.
    pub fn abort(&self) {
        _ = self.0.send(Entry::Abort);
    }

    pub fn hold(&self) -> Hold {
        _ = self.0.send(Entry::Hold);
        Hold(self.clone())
    }
}

impl Drop for Hold {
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
        audience: &mut Audience,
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
            let cue = prepare(&mut effects);
            if let Some((began, committed)) = commit {
                committed.await?;
                audience.metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
            }
            if let Some(Cue(cue)) = cue {
                cue.cancel();
                // The requests go out first, so that the models work while the events are sent.
                tokio::task::yield_now().await;
            }
            audience.carry_out(effects);
        }
    }

    /// Waits until every actor of the tree is gone, and so every tool has ended.
    pub async fn until_deserted(mut self) {
        while self.0.recv().await.is_some() {}
    }

    async fn next_transaction(&mut self) -> Option<(Vec<Write>, Vec<Effect>)> {
        let (mut writes, mut effects, mut holds) = (Vec::new(), Vec::new(), 0);
        let mut entry = self.0.recv().await?;
        loop {
            match entry {
                Entry::Step(more_writes, more_effects) => {
                    writes.extend(more_writes);
                    effects.extend(more_effects);
                }
                Entry::Hold => holds += 1,
                Entry::Release => holds -= 1,
                Entry::Abort => return None,
            }
            // Awaiting here would yield to the sessions, and a fast stream could keep the queue from ever emptying.
            entry = match self.0.try_recv() {
                Ok(next) => next,
                Err(_) if holds == 0 => return Some((writes, effects)),
                Err(_) => self.0.recv().await?,
            };
        }
    }
}

/// Takes out and starts what can be done meanwhile. Returns its cue, if there is any such thing.
fn prepare(effects: &mut Vec<Effect>) -> Option<Cue> {
    let mut cue = None;
    for effect in effects.extract_if(.., |effect| matches!(effect, Effect::Prepare(_))) {
        if let Effect::Prepare(prepare) = effect {
            prepare(cue.get_or_insert_with(Cue::default).clone());
        }
    }
    cue
}

/// Whom a tree's effects reach.
pub(crate) struct Audience {
    hub: Arc<Hub>,
    metrics: Arc<Metrics>,
    user: UserId,
    root: SessionId,
    standings: BTreeMap<SessionId, Standing>,
    announced: TreeStatus,
}

impl Audience {
    pub fn new(hub: Arc<Hub>, metrics: Arc<Metrics>, root: &entity::session::Model) -> Self {
        let announced = TreeStatus { parent_session_id: root.parent_session_id, ..TreeStatus::default() };
        Self { hub, metrics, user: root.user_id, root: root.id, standings: BTreeMap::new(), announced }
    }

    /// Sends the watchers away for a fresh snapshot, after a commit whose events they may never get.
    pub fn dismiss(&self) {
        self.hub.resync(self.user, self.root);
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        let mut standing_changed = false;
        for effect in effects {
            match effect {
                Effect::Emit { session, run, event } => {
                    self.metrics.observe(&event);
                    self.hub.publish(self.root, session, || event.frame(Some(session), run.as_deref()));
                }
                Effect::Announce(event) => self.hub.announce(self.user, &event.frame(Some(self.root), None)),
                Effect::Subscribe { watcher, session, run, catch_up } => {
                    catch_up.iter().for_each(|event| watcher.send(event.frame(Some(session), run.as_deref())));
                    self.hub.subscribe(&watcher, session, self.root);
                }
                Effect::Follow(child) => self.hub.follow(self.root, child),
                Effect::Standing(session, standing) => {
                    standing_changed = true;
                    match standing.running {
                        true => self.standings.insert(session, standing),
                        false => self.standings.remove(&session),
                    };
                }
                Effect::Then(action) => action(),
                Effect::Prepare(_) => {}
            }
        }
        // Once per transaction, so that the moment between a corrected run and the next does not show.
        if standing_changed {
            self.announce_status();
        }
    }

    fn announce_status(&mut self) {
        let asking = self.standings.iter().filter(|(_, standing)| standing.approvals + standing.questions > 0);
        let status = TreeStatus {
            tree_running: !self.standings.is_empty(),
            tree_pending_approval_count: self.standings.values().map(|standing| standing.approvals).sum(),
            tree_pending_question_count: self.standings.values().map(|standing| standing.questions).sum(),
            asking_session_ids: asking.map(|(session, _)| *session).collect(),
            parent_session_id: self.announced.parent_session_id,
        };
        if status != self.announced {
            self.announced = status.clone();
            self.hub.set_status(self.user, self.root, status);
        }
    }
}
