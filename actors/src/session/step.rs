//! What one decision asks of the world: writes first, and everything that shows outside only once they are committed.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use entity::{SessionId, receipt};
use protocol::Error;
use protocol::wire::Event;
use serde::Serialize;
use serde_json::json;
use store::Write;
use tokio::sync::oneshot;

use super::journal::Cue;
use crate::client::Claim;
use crate::run::{Order, Report};
use crate::watch::Watcher;

/// Tells a session's runs apart. What an earlier one reports is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RunId(pub u64);

/// Tells a session's timers apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TimerId(pub u64);

/// What reaches any session from its own run and timers.
pub(crate) enum Stimulus {
    /// The session has just been loaded.
    Resume,
    Run(RunId, Report),
    Timer(TimerId),
}

pub(crate) struct Step {
    pub now: DateTime<Utc>,
    pub writes: Vec<Write>,
    pub effects: Vec<Effect>,
    pub controls: Vec<Control>,
}

/// Carried out in order, after the commit.
pub(crate) enum Effect {
    Emit {
        session: SessionId,
        run: Option<Arc<str>>,
        event: Box<Event>,
    },
    /// To all the user's connections, under the tree's id.
    Announce(Box<Event>),
    /// Sends `catch_up` and subscribes, with no event in between.
    Subscribe {
        watcher: Arc<Watcher>,
        session: SessionId,
        run: Option<Arc<str>>,
        catch_up: Vec<Event>,
    },
    /// Subscribes the parent's watchers to this child.
    Follow(SessionId),
    Standing(SessionId, Standing),
    Then(Box<dyn FnOnce() + Send>),
    /// The exception: done while the commit is under way. What it prepares must wait for the cue.
    Prepare(Box<dyn FnOnce(Cue) + Send>),
}

/// A session's share of its tree's status.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Standing {
    pub running: bool,
    pub approvals: usize,
    pub questions: usize,
}

/// For the session's own run and timers.
pub(crate) enum Control {
    /// Carried out after the commit.
    Order(RunId, Order),
    /// Stops the run without waiting for a commit. Only a correction does this, since its stop is not stored.
    Interrupt,
    StartTimer(TimerId, Duration),
    CancelTimer(TimerId),
}

impl Step {
    pub fn new(now: DateTime<Utc>) -> Self {
        // Both databases keep microseconds, so an event and a later read show the same time.
        Self { now: now.trunc_subsecs(6), writes: Vec::new(), effects: Vec::new(), controls: Vec::new() }
    }

    /// Answers after the commit. If the request can be repeated, the answer is stored with its effect.
    pub fn respond<T: Serialize + Send + 'static>(&mut self, responder: Responder<T>, result: Result<T, Error>) {
        let Responder { sender, claim } = responder;
        if let Some(claim) = claim.as_ref().filter(|_| !matches!(result, Err(Error::Unavailable(_)))) {
            let receipt = receipt::Model { key: claim.key.clone(), session_id: claim.session, reply: json!(result) };
            self.writes.push(Write::Receipt(receipt));
        }
        self.effects.push(Effect::Then(Box::new(move || {
            _ = sender.send(result);
            drop(claim);
        })));
    }
}

/// The way back to a client. Dropping it tells the client that its request was cut short.
pub(crate) struct Responder<T> {
    sender: oneshot::Sender<Result<T, Error>>,
    /// Held until the answer is stored, so that a repeat of the request waits for it.
    claim: Option<Claim>,
}

impl<T> Responder<T> {
    pub fn new(claim: Option<Claim>) -> (Self, oneshot::Receiver<Result<T, Error>>) {
        let (sender, receiver) = oneshot::channel();
        (Self { sender, claim }, receiver)
    }

    pub fn into_parts(self) -> (oneshot::Sender<Result<T, Error>>, Option<Claim>) {
        (self.sender, self.claim)
    }

    /// The same for each repeat of a request, if it can be repeated.
    pub fn key(&self) -> Option<&str> {
        self.claim.as_ref().map(|claim| claim.key.as_str())
    }

    pub fn is_gone(&self) -> bool {
        self.sender.is_closed()
    }

    /// Refuses a request that has no session left to store anything in.
    pub fn refuse(self, error: Error) {
        _ = self.sender.send(Err(error));
    }
}
