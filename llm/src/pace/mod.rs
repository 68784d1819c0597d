//! Makes all the calls to one endpoint and key wait together while it is busy.

mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use state::{Epoch, Pace};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::{Busy, Failure, Model, Priority};

/// Past this many, the endpoints that no call is using are forgotten.
const MAX_IDLE_ENDPOINTS: usize = 1024;

/// The endpoints that a runtime has called.
#[derive(Default)]
pub struct Endpoints(Mutex<HashMap<Address, Endpoint>>);

/// The URL, the key, and the headers, which can hold a key too.
type Address = (String, Option<String>, BTreeMap<String, String>);

impl Endpoints {
    pub fn of(&self, model: &Model) -> Endpoint {
        let mut endpoints = self.0.lock();
        if endpoints.len() > MAX_IDLE_ENDPOINTS {
            endpoints.retain(|_, endpoint| Arc::strong_count(&endpoint.0) > 1);
        }
        endpoints.entry((model.url.clone(), model.key.clone(), model.headers.clone())).or_default().clone()
    }
}

/// One endpoint and key: its pace, and the calls that wait for it.
#[derive(Clone, Default)]
pub struct Endpoint(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    pace: Pace,
    /// Only the call whose turn is next has a timer running for the pace. It wakes its successor when it leaves.
    queue: BTreeMap<Place, Arc<Notify>>,
    last_ticket: u64,
    has_answered: bool,
    last_accepted: Option<Instant>,
    last_refusal: Option<Failure>,
}

type Place = (Priority, u64);

impl Endpoint {
    /// Lets the call go at once, or else gives it a place in the queue.
    pub fn enter(&self, priority: Priority) -> Result<Admission, Queued> {
        let mut shared = self.0.lock();
        if shared.queue.is_empty()
            && let Ok(epoch) = shared.pace.admit(Instant::now())
        {
            return Ok(Admission { endpoint: self.clone(), epoch, is_settled: false });
        }
        shared.last_ticket += 1;
        let (place, woken) = ((priority, shared.last_ticket), Arc::<Notify>::default());
        shared.queue.insert(place, woken.clone());
        Err(Queued { endpoint: self.clone(), place, woken })
    }

    /// Whether a lost connection is an outage to wait out, rather than a wrong address.
    pub fn has_answered(&self) -> bool {
        self.0.lock().has_answered
    }

    pub fn last_refusal(&self) -> Option<Failure> {
        self.0.lock().last_refusal.clone()
    }

    /// What is left of a pause.
    pub fn pause(&self) -> Option<Duration> {
        self.0.lock().pace.paused_until()?.checked_duration_since(Instant::now())
    }
}

impl Shared {
    fn next_in_turn(&self) -> Option<(&Place, &Arc<Notify>)> {
        let child = self.pace.wants_another_probe().then(|| self.queue.range((Priority::Child, 0)..).next());
        child.flatten().or(self.queue.first_key_value())
    }

    fn wake_next(&self) {
        if let Some((_, woken)) = self.next_in_turn() {
            woken.notify_one();
        }
    }
}

/// A call's place in the queue, which it gives up when this is dropped.
pub struct Queued {
    endpoint: Endpoint,
    place: Place,
    woken: Arc<Notify>,
}

impl Queued {
    /// `None` once no call has got through for `patience`, counted from `since` at the earliest.
    pub async fn admitted(self, since: Instant, patience: Duration) -> Option<Admission> {
        loop {
            let wake_at = {
                let (mut shared, now) = (self.endpoint.0.lock(), Instant::now());
                let deadline = shared.last_accepted.map_or(since, |accepted| accepted.max(since)) + patience;
                if now >= deadline {
                    return None;
                }
                let is_next = shared.next_in_turn().is_some_and(|(place, _)| *place == self.place);
                match is_next.then(|| shared.pace.admit(now)) {
                    Some(Ok(epoch)) => {
                        shared.queue.remove(&self.place);
                        return Some(Admission { endpoint: self.endpoint.clone(), epoch, is_settled: false });
                    }
                    Some(Err(next_call)) => next_call.min(deadline),
                    None => deadline,
                }
            };
            _ = timeout_at(wake_at, self.woken.notified()).await;
        }
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        let mut shared = self.endpoint.0.lock();
        // Whoever stops the last waiting call and tries again wants to know now, and may have raised the limit.
        if shared.queue.remove(&self.place).is_some() && shared.queue.is_empty() {
            shared.pace.end_pause(Instant::now());
        }
        shared.wake_next();
    }
}

/// Leave for one request, through which the endpoint learns how it went.
pub struct Admission {
    endpoint: Endpoint,
    epoch: Epoch,
    is_settled: bool,
}

impl Admission {
    /// False if the endpoint has been paused since, so that the call has to queue after all.
    pub fn is_valid(&self) -> bool {
        self.endpoint.0.lock().pace.epoch() == self.epoch
    }

    /// The reply has begun.
    pub fn accepted(&mut self) {
        self.settle(|shared, epoch, now| {
            shared.pace.accepted(epoch, now);
            (shared.has_answered, shared.last_accepted) = (true, Some(now));
        });
    }

    pub fn refused(&mut self, busy: Busy, retry_after: Option<Duration>, failure: &Failure) {
        self.settle(|shared, epoch, now| {
            shared.pace.refused(epoch, busy, retry_after, now);
            (shared.has_answered, shared.last_refusal) = (true, Some(failure.clone()));
        });
    }

    fn settle(&mut self, change: impl FnOnce(&mut Shared, Epoch, Instant)) {
        if !std::mem::replace(&mut self.is_settled, true) {
            let mut shared = self.endpoint.0.lock();
            change(&mut shared, self.epoch, Instant::now());
            shared.wake_next();
        }
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.settle(|shared, epoch, now| shared.pace.abandoned(epoch, now));
    }
}
