//! One connection's queue of frames, bounded on the sending side so that a stalled client slows nobody.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytestring::ByteString;
use entity::UserId;
use futures::Stream;
use futures::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::time::{Instant, Sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Hub;
use super::relay::{Relay, Relayed, Remote};

/// Well under one frame of a screen.
const DELTA_WINDOW: Duration = Duration::from_millis(5);
const PROMPT_DELTAS_PER_WINDOW: usize = 3;

/// Why the server dropped a connection. The client catches up from a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    /// It fell too far behind.
    Behind,
    /// A session that it watched was reloaded from storage.
    Resync,
    Shutdown,
}

/// The sending end of a connection.
pub(crate) struct Watcher {
    pub id: Uuid,
    pub user: UserId,
    /// Present in a stand-in for a connection on another node.
    pub remote: Option<Remote>,
    limit: usize,
    queue: Mutex<Queue>,
    reader: AtomicWaker,
    closed: CancellationToken,
}

#[derive(Default)]
struct Queue {
    frames: VecDeque<(ByteString, Counted)>,
    bytes: usize,
    repeated_bytes: usize,
    has_uncounted_frame: bool,
    closing: Option<Closed>,
    deltas_this_window: usize,
    /// The reader will come by itself at the end of the window, so a delta need not wake it.
    is_gathering: bool,
}

/// How a frame counts against the limit.
#[derive(Clone, Copy)]
enum Counted {
    Bytes(usize),
    /// These have the limit to themselves, so that a text which the protocol sends twice counts once.
    RepeatedBytes(usize),
    /// One huge frame must not drop a client that keeps up.
    Not,
}

impl Queue {
    fn push(&mut self, frame: ByteString, limit: usize) {
        let bytes = frame.len().min(limit / 2);
        let counted = if bytes > limit / 8 && !self.has_uncounted_frame {
            self.has_uncounted_frame = true;
            Counted::Not
        } else if protocol::frame::is_repeat(&frame) {
            self.repeated_bytes += bytes;
            Counted::RepeatedBytes(bytes)
        } else {
            self.bytes += bytes;
            Counted::Bytes(bytes)
        };
        self.frames.push_back((frame, counted));
    }

    fn pop(&mut self) -> Option<ByteString> {
        let (frame, counted) = self.frames.pop_front()?;
        match counted {
            Counted::Bytes(bytes) => self.bytes -= bytes,
            Counted::RepeatedBytes(bytes) => self.repeated_bytes -= bytes,
            Counted::Not => self.has_uncounted_frame = false,
        }
        Some(frame)
    }
}

impl Watcher {
    pub fn new(user: UserId, limit: usize) -> Arc<Self> {
        let (queue, reader, closed) = Default::default();
        Arc::new(Self { id: Uuid::new_v4(), user, remote: None, limit, queue, reader, closed })
    }

    pub fn stand_in(id: Uuid, user: UserId, relay: Relay) -> Arc<Self> {
        let (queue, reader, closed, watched) = Default::default();
        Arc::new(Self { id, user, remote: Some(Remote { relay, watched }), limit: 0, queue, reader, closed })
    }

    /// Tells the connection's node, if that is another one.
    pub fn relay(&self, relayed: impl FnOnce() -> Relayed) {
        self.remote.as_ref().inspect(|remote| (remote.relay)(relayed()));
    }

    pub fn send(&self, frame: ByteString) {
        if self.remote.is_some() {
            return self.relay(|| Relayed::Frame { user: self.user, watcher: self.id, frame: frame.to_string() });
        }
        let mut queue = self.queue.lock();
        if queue.closing.is_some() {
            return;
        }
        let is_delta = protocol::frame::is_delta(&frame);
        queue.push(frame, self.limit);
        if queue.bytes.max(queue.repeated_bytes) > self.limit {
            queue.frames = VecDeque::new();
            drop(queue);
            return self.close(Closed::Behind);
        }
        queue.deltas_this_window += usize::from(is_delta);
        let can_wait = is_delta && queue.is_gathering && queue.bytes < self.limit / 8;
        drop(queue);
        if !can_wait {
            self.reader.wake();
        }
    }

    pub fn close(&self, why: Closed) {
        self.queue.lock().closing.get_or_insert(why);
        self.closed.cancel();
        self.reader.wake();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub async fn until_closed(&self) {
        self.closed.cancelled().await;
    }
}

/// A connection's frames, each one JSON object. Dropping it ends the connection.
pub struct Frames {
    watcher: Arc<Watcher>,
    hub: Arc<Hub>,
    ended: bool,
    window: Option<DeltaWindow>,
}

impl Frames {
    pub(super) fn new(watcher: Arc<Watcher>, hub: Arc<Hub>) -> Self {
        Self { watcher, hub, ended: false, window: None }
    }

    /// Lets deltas that come thick and fast wait up to 5 ms for each other, since waking a socket costs more than
    /// making a frame. Any other frame goes at once, with those before it.
    pub fn gathering_deltas(mut self) -> Self {
        self.window = Some(DeltaWindow { ends: Instant::now(), timer: None });
        self
    }
}

struct DeltaWindow {
    ends: Instant,
    timer: Option<Pin<Box<Sleep>>>,
}

impl DeltaWindow {
    /// Whether the rest of this window's deltas can wait for its end, which then wakes the reader.
    fn gathers(&mut self, deltas: &mut usize, context: &mut Context<'_>) -> bool {
        let now = Instant::now();
        if now >= self.ends {
            (self.ends, self.timer, *deltas) = (now + DELTA_WINDOW, None, 0);
        }
        *deltas >= PROMPT_DELTAS_PER_WINDOW
            && self.timer.get_or_insert_with(|| Box::pin(sleep_until(self.ends))).as_mut().poll(context).is_pending()
    }
}

impl Stream for Frames {
    type Item = Result<ByteString, Closed>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { watcher, ended, window, .. } = self.get_mut();
        if *ended {
            return Poll::Ready(None);
        }
        let mut queue = watcher.queue.lock();
        if let Some(frame) = queue.pop() {
            return Poll::Ready(Some(Ok(frame)));
        }
        let Some(why) = queue.closing else {
            queue.is_gathering =
                window.as_mut().is_some_and(|window| window.gathers(&mut queue.deltas_this_window, context));
            watcher.reader.register(context.waker());
            return Poll::Pending;
        };
        *ended = true;
        Poll::Ready(Some(Err(why)))
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        self.watcher.close(Closed::Shutdown);
        self.hub.leave(&self.watcher);
    }
}
