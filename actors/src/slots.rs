//! Limits the model calls in flight. Those over the limit wait, and users take turns.

use std::collections::VecDeque;
use std::sync::Arc;

use entity::UserId;
use parking_lot::Mutex;
use tokio::sync::oneshot;

#[derive(Clone)]
pub(crate) struct Slots(Arc<Mutex<State>>);

struct State {
    free: usize,
    /// A user who has been served goes to the back.
    waiting: VecDeque<(UserId, VecDeque<oneshot::Sender<Slot>>)>,
}

/// Passes to the next in line when it is dropped.
pub(crate) struct Slot(Option<Slots>);

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: count, waiting: VecDeque::new() })))
    }

    pub async fn acquire(&self, user: UserId) -> Slot {
        let (sender, turn) = oneshot::channel();
        {
            let mut state = self.0.lock();
            if state.free > 0 {
                state.free -= 1;
                return Slot(Some(self.clone()));
            }
            match state.waiting.iter_mut().find(|(waiting, _)| *waiting == user) {
                Some((_, line)) => line.push_back(sender),
                None => state.waiting.push_back((user, [sender].into())),
            }
        }
        turn.await.unwrap_or(Slot(None))
    }

    fn release(&self) {
        let mut state = self.0.lock();
        while let Some((user, mut line)) = state.waiting.pop_front() {
            while let Some(next) = line.pop_front() {
                match next.send(Slot(Some(self.clone()))) {
                    // That call was stopped while it waited.
                    Err(mut unwanted) => unwanted.0 = None,
                    Ok(()) => {
                        state.waiting.extend((!line.is_empty()).then_some((user, line)));
                        return;
                    }
                }
            }
        }
        state.free += 1;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(slots) = self.0.take() {
            slots.release();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::stream::{FuturesUnordered, StreamExt};

    use super::*;

    #[test]
    fn a_user_with_a_long_line_does_not_keep_another_waiting() {
        let slots = Slots::new(1);
        let first = slots.acquire(UserId(1)).now_or_never();
        let mut line: FuturesUnordered<_> =
            [1, 1, 1, 2].into_iter().map(|user| slots.acquire(UserId(user)).map(move |_| user)).collect();
        assert_eq!(line.next().now_or_never(), None);
        drop(first);
        assert_eq!(futures::executor::block_on(line.collect::<Vec<_>>()), [1, 2, 1, 1]);
    }

    #[test]
    fn a_call_that_stops_waiting_takes_no_slot_with_it() {
        let slots = Slots::new(1);
        let first = slots.acquire(UserId(1)).now_or_never();
        assert!(slots.acquire(UserId(1)).now_or_never().is_none());
        drop(first);
        assert!(slots.acquire(UserId(2)).now_or_never().is_some());
    }
}
