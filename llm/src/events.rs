//! Splits a response's bytes into server-sent events, and keeps whatever is not one.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt};
use parking_lot::Mutex;
use sse_stream::{Sse, SseByteStream};

use crate::Failure;

/// The most bytes of one event, and of a body that is not a stream.
pub(crate) const MAX_EVENT_BYTES: usize = 8 << 20;
/// The most bytes of one stream, framing included. It bounds signatures and the like, which no chunk shows.
const MAX_STREAM_BYTES: usize = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The parser owns its input, so it is fed through this, which it has emptied by the time it has no more events.
#[derive(Clone, Default)]
struct PendingBytes(Arc<Mutex<Option<Bytes>>>);

impl Stream for PendingBytes {
    type Item = Result<Bytes, Infallible>;

    fn poll_next(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.lock().take().map_or(Poll::Pending, |bytes| Poll::Ready(Some(Ok(bytes))))
    }
}

/// Takes bytes and gives events. The content type is not asked, since servers get it wrong both ways.
pub(crate) struct Events {
    input: PendingBytes,
    parser: SseByteStream<PendingBytes>,
    /// What the parser has yet to be fed, so that a stray line after a stream's last event is never seen.
    unread: Bytes,
    stray: Stray,
    since_event: usize,
    in_all: usize,
}

impl Events {
    pub fn new() -> Self {
        let input = PendingBytes::default();
        let parser = SseByteStream::new(input.clone());
        Self { input, parser, unread: Bytes::new(), stray: Stray::default(), since_event: 0, in_all: 0 }
    }

    pub fn push(&mut self, bytes: Bytes) {
        self.since_event += bytes.len();
        self.in_all += bytes.len();
        self.unread = bytes;
        self.feed();
    }

    fn feed(&mut self) {
        let length = self.stray.scan(&self.unread);
        let rest = if length < self.unread.len() { self.unread.split_off(length) } else { Bytes::new() };
        *self.input.0.lock() = Some(std::mem::replace(&mut self.unread, rest));
    }

    /// The next event among the bytes pushed so far.
    pub fn next(&mut self) -> Result<Option<Sse>, Failure> {
        let event = loop {
            match self.parser.next().now_or_never().flatten() {
                None if !self.unread.is_empty() => self.feed(),
                event => break event.transpose(),
            }
        };
        let event = event.map_err(|error| Failure::retryable(format!("The model's stream is unreadable: {error}")))?;
        let size = match &event {
            Some(event) => event.data.as_ref().map_or(0, String::len),
            None => self.since_event,
        };
        if size.max(self.stray.text.len()) > MAX_EVENT_BYTES {
            return Err(Failure::retryable(format!(
                "The model sent over {} MiB without ending an event.",
                MAX_EVENT_BYTES >> 20
            )));
        }
        if self.in_all > MAX_STREAM_BYTES {
            return Err(Failure::retryable(format!("The model sent a stream of over {} MiB.", MAX_STREAM_BYTES >> 20)));
        }
        if event.is_some() {
            self.since_event = 0;
        }
        Ok(event)
    }

    /// The lines that belong to no event: a plain JSON reply, a web page, or an error in a field of its own.
    pub fn stray(&self) -> String {
        String::from_utf8_lossy(&self.stray.text).trim_start_matches('\u{feff}').trim().into()
    }
}

/// Collects the lines that the parser skips.
#[derive(Default)]
struct Stray {
    text: Vec<u8>,
    line_start: usize,
    in_field: bool,
}

impl Stray {
    /// Returns how far it has got. It stops before a stray line, unless that is the first.
    fn scan(&mut self, bytes: &[u8]) -> usize {
        const STARTS: [&[u8]; 7] = [b"data:", b"\n", b"\r", b"event:", b":", b"id:", b"retry:"];
        let is_field = |line: &[u8]| STARTS.iter().any(|start| line.starts_with(start));
        let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let mut scanned = 0;
        for piece in bytes.split_inclusive(is_line_end) {
            self.in_field |= self.text.len() == self.line_start && is_field(piece);
            if !self.in_field {
                // Only the head is copied until the line proves stray, so that a large event leaves no large buffer.
                let (head, rest) = piece.split_at(piece.len().min(16));
                self.text.extend_from_slice(head);
                let line = &self.text[self.line_start..];
                let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
                self.in_field = is_field(line);
                if self.in_field {
                    self.text.truncate(self.line_start);
                } else if scanned > 0 {
                    self.text.truncate(self.line_start);
                    break;
                } else {
                    self.text.extend_from_slice(rest);
                }
            }
            if piece.last().is_some_and(is_line_end) {
                self.in_field = false;
                self.line_start = self.text.len();
            }
            scanned += piece.len();
        }
        scanned
    }
}
