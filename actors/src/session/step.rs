//! What one decision asks of the world: writes first, and everything that shows outside only once they are committed.

use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};
use entity::receipt;
use protocol::Error;
use serde::Serialize;
use serde_json::json;
use store::Write;
use tokio::sync::oneshot;

use crate::claims::Claim;
use crate::journal::Effect;
use crate::run::{RunId, RunOrder, RunReport};

/// Tells a session's timers apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TimerId(pub u64);

/// What reaches any session from its own run and timers.
pub(crate) enum SessionInput {
    /// The session has just been loaded.
    Resume,
    Run(RunId, RunReport),
    /// The run has acknowledged its stop.
    Stopped(RunId),
    Timer(TimerId),
}

pub(crate) struct Step {
    pub now: DateTime<Utc>,
    pub writes: Vec<Write>,
    pub effects: Vec<Effect>,
    pub controls: Vec<Control>,
}

/// For the session's own run and timers.
pub(crate) enum Control {
    /// Carried out after the commit.
    Order(RunId, RunOrder),
    /// Sends `Stop` once the reason for it is stored.
    StopAfterCommit,
    /// Sends `Stop` without waiting for a commit. Only a correction does this, since its stop is not stored.
    StopAtOnce,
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

    /// Answers a request that stores nothing.
    pub fn send(self, result: Result<T, Error>) {
        _ = self.sender.send(result);
    }

    /// Refuses a request that has no session left to store anything in.
    pub fn refuse(self, error: Error) {
        self.send(Err(error));
    }
}
