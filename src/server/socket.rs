//! The WebSocket: carries frames between one client and its `Connection`.
//!
//! A `WebsocketContext` is polled only while its socket accepts bytes, and both of its buffers are unbounded.
//! So `Outbound` feeds the outgoing one a little at a time, and `Inbound` the incoming one.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use actix::{Actor, ActorContext, ActorFuture, ActorFutureExt, AsyncContext, StreamHandler, WrapFuture};
use actix_http::ws::Item;
use actix_web::error::PayloadError;
use actix_web::web::{Data, Payload, Query};
use actix_web::{HttpRequest, HttpResponse};
use actix_web_actors::ws::{self, CloseCode, Message, ProtocolError, WebsocketContext};
use actors::wire::Peer;
use actors::wire::grown::PeerDetails;
use actors::{Closed, Connection, Frames};
use bytes::{Bytes, BytesMut};
use bytestring::ByteString;
use futures::task::AtomicWaker;
use futures::{FutureExt, Stream, StreamExt};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Failure, State, auth};

/// What one poll moves in either direction before the other side has to catch up.
const WINDOW_BYTES: usize = 64 << 10;
/// A frame is shared by its watchers until it is written, so a long one is copied to each only a fragment at a time.
const FRAGMENT_BYTES: usize = 256 << 10;
const PING_INTERVAL: Duration = Duration::from_secs(20);
const PONG_TIMEOUT: Duration = Duration::from_secs(50);
const NOT_TEXT: &str = "A frame must be one JSON object, sent as UTF-8 text";

/// A client's frame, or why it is refused.
type Received = Result<ByteString, String>;

#[derive(Deserialize)]
struct Credentials {
    token: Option<String>,
}

pub async fn upgrade(state: Data<State>, request: HttpRequest, payload: Payload) -> Result<HttpResponse, Failure> {
    let secret = Query::<Credentials>::from_query(request.query_string()).ok().and_then(|query| query.0.token);
    let (token, user) = auth::authenticate(&state, secret.as_deref().or(auth::bearer(&request))).await?;
    let peer =
        Query::<Peer>::from_query(request.query_string()).map_err(|error| Failure::invalid(error.to_string()))?;
    let details = Query::<PeerDetails>::from_query(request.query_string());
    let details = details.map_err(|error| Failure::invalid(error.to_string()))?;
    let mut response = ws::handshake(&request).map_err(|error| Failure::invalid(error.to_string()))?;

    let (connection, frames) = state.runtime.client(user).connect_with(peer.0, details.0);
    let revoked = token.map(|token| state.revocations.watch(token)).unwrap_or_default();
    let in_use = state.activity.enter();
    let inbound = Rc::new(Inbound::default());
    let (queue, queued) = mpsc::unbounded_channel();
    let frames = Rc::new(RefCell::new(frames.gathering_deltas()));
    let (carried_out, open) = (inbound.clone().carry_out(queued, connection, revoked.clone()), frames.clone());
    // Dropping `Frames` ends the connection, which must outlast a result that an executor sent just before leaving.
    actix::spawn(carried_out.map(move |()| drop((open, in_use))));

    let (input, max_bytes) = (inbound.clone().pace(payload), state.max_frame_bytes);
    let socket = Socket { frames, revoked, inbound, queue, max_bytes, fragments: None, pinged: None };
    let codec = actix_http::ws::Codec::new().max_size(max_bytes);
    Ok(response.streaming(WebsocketContext::with_codec(socket, input, codec)))
}

struct Socket {
    frames: Rc<RefCell<Frames>>,
    revoked: Arc<CancellationToken>,
    inbound: Rc<Inbound>,
    queue: mpsc::UnboundedSender<Received>,
    max_bytes: usize,
    /// The message that is arriving in pieces, or why the rest of it is being skipped.
    fragments: Option<Result<BytesMut, String>>,
    /// When the ping that has no answer yet was sent.
    pinged: Option<Instant>,
}

impl Actor for Socket {
    type Context = WebsocketContext<Self>;

    fn started(&mut self, ctx: &mut Self::Context) {
        let revoked = CancellationToken::clone(&self.revoked).cancelled_owned();
        ctx.spawn(revoked.into_actor(self).map(|(), _, ctx| close(ctx, CloseCode::Policy, "The token was revoked")));
        ctx.spawn(Outbound::default());
        ctx.run_interval(PING_INTERVAL, |socket, ctx| match socket.pinged {
            Some(pinged) if pinged.elapsed() > PONG_TIMEOUT => close(ctx, CloseCode::Away, "A ping got no answer"),
            Some(_) => {}
            None => {
                socket.pinged = Some(Instant::now());
                ctx.ping(b"");
            }
        });
    }
}

impl StreamHandler<Result<Message, ProtocolError>> for Socket {
    fn handle(&mut self, message: Result<Message, ProtocolError>, ctx: &mut Self::Context) {
        self.pinged = None;
        self.inbound.decoding.set(true);
        match message {
            Ok(Message::Text(text)) => self.enqueue(Ok(text)),
            Ok(Message::Binary(_)) => self.enqueue(Err(NOT_TEXT.into())),
            Ok(Message::Continuation(item)) => self.join(item),
            Ok(Message::Ping(bytes)) => ctx.pong(&bytes),
            Ok(Message::Pong(_) | Message::Nop) => {}
            Ok(Message::Close(reason)) => {
                ctx.close(reason);
                ctx.stop();
            }
            // The decoder skips an oversized frame. It cannot get past an oversized fragment, nor an impossible
            // length, which it reports again without reading anything new.
            Err(ProtocolError::Overflow) if self.fragments.is_none() && self.inbound.has_read.take() => {
                self.enqueue(Err(self.too_large()));
            }
            Err(ProtocolError::Overflow) => close(ctx, CloseCode::Size, &self.too_large()),
            Err(_) => close(ctx, CloseCode::Protocol, "The frame breaks the WebSocket protocol"),
        }
    }
}

impl Socket {
    fn join(&mut self, item: Item) {
        let (so_far, piece, is_last) = match item {
            Item::FirstText(piece) => (Some(Ok(BytesMut::new())), piece, false),
            Item::FirstBinary(piece) => (Some(Err(NOT_TEXT.into())), piece, false),
            Item::Continue(piece) => (self.fragments.take(), piece, false),
            Item::Last(piece) => (self.fragments.take(), piece, true),
        };
        let Some(so_far) = so_far else { return };
        let joined = so_far.and_then(|mut text| {
            text.extend_from_slice(&piece);
            if text.len() > self.max_bytes { Err(self.too_large()) } else { Ok(text) }
        });
        if is_last {
            self.enqueue(joined.and_then(|text| text.try_into().map_err(|_| NOT_TEXT.into())));
        } else {
            self.fragments = Some(joined);
        }
    }

    fn enqueue(&self, frame: Received) {
        self.inbound.queued_bytes.update(|bytes| bytes + weight(&frame));
        // The queue closes only when the token is revoked, and then its frames no longer count.
        let _ = self.queue.send(frame);
    }

    fn too_large(&self) -> String {
        format!("The frame is over {} bytes (MIDCOURSE_MAX_FRAME_BYTES)", self.max_bytes)
    }
}

fn close(ctx: &mut WebsocketContext<Socket>, code: CloseCode, reason: &str) {
    ctx.close(Some((code, reason).into()));
    ctx.stop();
}

/// Sends the backlog a window at a time, so that what a stalled client has not read stays where it is counted.
#[derive(Default)]
struct Outbound {
    /// The rest of a frame that goes out in fragments.
    unsent: Bytes,
}

impl ActorFuture<Socket> for Outbound {
    type Output = ();

    fn poll(
        mut self: Pin<&mut Self>,
        socket: &mut Socket,
        ctx: &mut WebsocketContext<Socket>,
        task: &mut Context<'_>,
    ) -> Poll<()> {
        let mut sent = 0;
        while sent < WINDOW_BYTES {
            if !self.unsent.is_empty() {
                sent += self.send_fragment(Item::Continue, ctx);
                continue;
            }
            let (code, reason) = match ready!(socket.frames.borrow_mut().poll_next_unpin(task)) {
                Some(Ok(text)) if text.len() > FRAGMENT_BYTES => {
                    self.unsent = text.into_bytes();
                    sent += self.send_fragment(Item::FirstText, ctx);
                    continue;
                }
                Some(Ok(text)) => {
                    sent += text.len();
                    ctx.text(text);
                    continue;
                }
                Some(Err(Closed::Behind)) => (CloseCode::Again, "Too far behind. Connect and subscribe again."),
                Some(Err(Closed::Resync)) => (CloseCode::Again, "Storage failed. Connect and subscribe again."),
                _ => (CloseCode::Away, "The server is stopping"),
            };
            close(ctx, code, reason);
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Outbound {
    /// Returns its length.
    fn send_fragment(&mut self, unless_last: fn(Bytes) -> Item, ctx: &mut WebsocketContext<Socket>) -> usize {
        let length = self.unsent.len().min(FRAGMENT_BYTES);
        let item = match self.unsent.len() > length {
            true => unless_last(self.unsent.split_to(length)),
            false => Item::Last(std::mem::take(&mut self.unsent)),
        };
        ctx.write_raw(Message::Continuation(item));
        length
    }
}

/// Reads from the client only as fast as its frames are carried out.
#[derive(Default)]
struct Inbound {
    /// The decoder has just produced a frame, so it may hold more.
    decoding: Cell<bool>,
    /// Bytes have arrived since the last oversized frame.
    has_read: Cell<bool>,
    queued_bytes: Cell<usize>,
    reader: AtomicWaker,
}

impl Inbound {
    fn pace(self: Rc<Self>, mut payload: Payload) -> impl Stream<Item = Result<Bytes, PayloadError>> {
        futures::stream::poll_fn(move |task| {
            if self.decoding.take() {
                task.waker().wake_by_ref();
                return Poll::Pending;
            }
            if self.queued_bytes.get() > WINDOW_BYTES {
                self.reader.register(task.waker());
                return Poll::Pending;
            }
            let chunk = ready!(payload.poll_next_unpin(task));
            self.has_read.set(true);
            // A lost connection ends the stream, so that the frames before it are still decoded.
            Poll::Ready(chunk.filter(Result::is_ok))
        })
    }

    /// A task of its own, so that events keep flowing meanwhile, and a frame sent just before closing still counts.
    async fn carry_out(
        self: Rc<Self>,
        mut queued: mpsc::UnboundedReceiver<Received>,
        connection: Connection,
        revoked: Arc<CancellationToken>,
    ) {
        while let Some(frame) = queued.recv().await.filter(|_| !revoked.is_cancelled()) {
            let weight = weight(&frame);
            match frame {
                Ok(text) => connection.receive(&text).await,
                Err(reason) => connection.refuse(reason),
            }
            self.queued_bytes.update(|bytes| bytes - weight);
            self.reader.wake();
        }
    }
}

/// Even an empty frame takes room in the queue.
fn weight(frame: &Received) -> usize {
    size_of::<Received>() + frame.as_ref().map_or_else(String::len, |text| text.len())
}
