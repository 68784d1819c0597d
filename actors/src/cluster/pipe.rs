//! A stream of messages between two nodes that either delivers all of them in order, or breaks.
//!
//! Messages are lines of JSON, cut into numbered packets that fit NATS's limit. A missing number breaks the pipe, and so
//! does silence: an idle sender sends empty packets, which also show that the last real one was lost.
//!
//! A packet that nobody is subscribed to is answered by NATS, with an empty message. That breaks the pipe to a process that
//! has died, without the wait for silence.

use std::sync::Arc;

use async_nats::{Client, Subject, Subscriber};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Timing;

const PACKET_BYTES: usize = 32 << 10;
const NUMBER_BYTES: usize = size_of::<u64>();
/// What may wait to be sent. Past it the pipe breaks, so that a slow NATS slows no run.
const MAX_UNSENT_BYTES: usize = 128 << 20;

/// Dropping it breaks the pipe.
pub(super) struct Pipe {
    pub outbox: Arc<PipeSender>,
    packets: Subscriber,
    lines: Lines,
    timing: Timing,
    silent_at: Instant,
}

/// The sending end, which never waits.
pub(super) struct PipeSender {
    unsent: Mutex<Vec<u8>>,
    filled: Notify,
    broken: CancellationToken,
}

/// Joins packets into lines.
#[derive(Default)]
struct Lines {
    next_packet: u64,
    unread: BytesMut,
    /// How much of `unread` is known to hold no line end.
    searched: usize,
}

impl Pipe {
    pub fn new(packets: Subscriber, broken: CancellationToken, timing: Timing) -> Self {
        let outbox = Arc::new(PipeSender { unsent: Mutex::default(), filled: Notify::new(), broken });
        Self { outbox, packets, lines: Lines::default(), timing, silent_at: Instant::now() + timing.silence() }
    }

    pub fn sending_to(self, client: Client, subject: String, incoming: String) -> Self {
        actix::spawn(self.outbox.clone().pump(client, subject.into(), incoming.into(), self.timing));
        self
    }

    /// `None` once the pipe is broken. Dropping the future loses nothing.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        loop {
            match self.lines.take() {
                Some(line) => return serde_json::from_slice(&line).ok(),
                None => self.read_packet().await?,
            }
        }
    }

    pub async fn read_packet(&mut self) -> Option<()> {
        let next = timeout_at(self.silent_at, self.packets.next());
        let packet = self.outbox.broken.run_until_cancelled(next).await?.ok()??;
        self.silent_at = Instant::now() + self.timing.silence();
        self.lines.add(&packet.payload)
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.outbox.broken.cancel();
    }
}

impl PipeSender {
    pub fn send(&self, message: &impl Serialize) {
        let mut unsent = self.unsent.lock();
        if self.broken.is_cancelled() {
            return;
        }
        if unsent.len() > MAX_UNSENT_BYTES || serde_json::to_writer(&mut *unsent, message).is_err() {
            *unsent = Vec::new();
            return self.broken.cancel();
        }
        unsent.push(b'\n');
        self.filled.notify_one();
    }

    async fn pump(self: Arc<Self>, client: Client, subject: Subject, incoming: Subject, timing: Timing) {
        let mut numbers = 0..;
        loop {
            let is_last = self.broken.is_cancelled();
            let unsent = std::mem::take(&mut *self.unsent.lock());
            for packet in packets(&unsent, client.max_payload(), &mut numbers) {
                _ = client.publish_with_reply(subject.clone(), incoming.clone(), packet).await;
            }
            if is_last {
                // A packet without a number breaks the other end at once.
                _ = client.publish(subject, Bytes::new()).await;
                return;
            }
            _ = timeout(timing.heartbeat(), self.broken.run_until_cancelled(self.filled.notified())).await;
        }
    }
}

/// At least one, as a sign of life.
fn packets(bytes: &[u8], limit: usize, numbers: impl Iterator<Item = u64>) -> impl Iterator<Item = Bytes> {
    let pieces = bytes.chunks(limit.clamp(NUMBER_BYTES + 1, PACKET_BYTES) - NUMBER_BYTES);
    let pieces = pieces.chain(bytes.is_empty().then_some(bytes));
    pieces.zip(numbers).map(|(piece, number)| [&number.to_be_bytes()[..], piece].concat().into())
}

impl Lines {
    /// `None` if the packet is not the next one.
    fn add(&mut self, packet: &[u8]) -> Option<()> {
        self.unread.extend_from_slice(packet.strip_prefix(&self.next_packet.to_be_bytes())?);
        self.next_packet += 1;
        Some(())
    }

    fn take(&mut self) -> Option<BytesMut> {
        let end = memchr::memchr(b'\n', &self.unread[self.searched..]).map(|end| self.searched + end + 1);
        self.searched = if end.is_some() { 0 } else { self.unread.len() };
        end.map(|end| self.unread.split_to(end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &[u8] = b"one\na longer line than any packet\nthree\n";

    /// The lines that arrive before the pipe breaks, and whether it does.
    fn arrive(limit: usize, lost: Option<usize>) -> (Vec<u8>, bool) {
        let mut numbers = 0..;
        let mut sent: Vec<_> = packets(TEXT, limit, &mut numbers).collect();
        sent.extend(packets(&[], limit, &mut numbers));
        assert!(sent.iter().all(|packet| packet.len() <= limit));
        let (mut lines, mut read) = (Lines::default(), Vec::new());
        for (_, packet) in sent.iter().enumerate().filter(|(place, _)| Some(*place) != lost) {
            if lines.add(packet).is_none() {
                return (read, true);
            }
            read.extend(std::iter::from_fn(|| lines.take()).flatten());
        }
        (read, false)
    }

    #[test]
    fn lines_arrive_whole_under_any_limit() {
        for limit in 9..60 {
            assert_eq!(arrive(limit, None), (TEXT.to_vec(), false), "{limit}");
        }
    }

    #[test]
    fn any_lost_packet_breaks_the_pipe_before_a_later_line_is_read() {
        for lost in 0..TEXT.len() / 4 {
            let (read, is_broken) = arrive(NUMBER_BYTES + 4, Some(lost));
            assert!(is_broken && read.len() <= lost * 4 && TEXT.starts_with(&read), "{lost}");
        }
    }
}
