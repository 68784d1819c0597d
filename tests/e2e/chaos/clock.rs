//! Time as a count of events, so that a slow machine sees as much happen between two kills as a fast one.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Clock(watch::Sender<u64>);

impl Clock {
    pub fn tick(&self) {
        self.0.send_modify(|events| *events = events.saturating_add(1));
    }

    /// Is ready once this many more events have happened, counted from the call.
    pub fn after(&self, events: u64) -> impl Future<Output = ()> + use<> {
        let (then, mut now) = (self.0.borrow().saturating_add(events), self.0.subscribe());
        async move { _ = now.wait_for(|now| *now >= then).await }
    }

    /// Releases everything that waits, now or later.
    pub fn end(&self) {
        self.0.send_replace(u64::MAX);
    }

    pub fn has_ended(&self) -> bool {
        *self.0.borrow() == u64::MAX
    }
}
