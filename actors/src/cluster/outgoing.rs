//! A link to another node, as the node that its clients are connected to sees it.
//!
//! Commands and executors go up the pipe. What comes down is replayed on this node's own subscriber list.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use entity::SessionId;
use futures::future::LocalBoxFuture;
use futures::stream::{self, AbortHandle, Abortable, FuturesUnordered, LocalBoxStream, SelectAll};
use futures::{FutureExt, StreamExt};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{interval, sleep};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Term;
use super::messages::{CommandResult, FromOwner, RemoteCaller, RemoteCommand, ToOwner};
use super::pipe::{Pipe, PipeSender};
use crate::executors::Executor;
use crate::session::{Command, Responder, SessionCommand};
use crate::watch::{Closed, Origin, Relayed, Watcher};

/// Dials again whenever its pipe breaks, until either node's term ends.
#[derive(Clone)]
pub(crate) struct Link {
    requests: mpsc::UnboundedSender<LinkRequest>,
    is_up: watch::Receiver<bool>,
    closed: CancellationToken,
}

enum LinkRequest {
    Command(SessionId, Command),
    Offer(SessionId, oneshot::Sender<CommandResult>),
}

impl Link {
    pub(super) fn open(term: Arc<Term>, address: Uuid) -> Self {
        let ((requests, mut queue), (report, is_up)) = (mpsc::unbounded_channel(), watch::channel(false));
        let link = Self { requests, is_up, closed: term.ended.child_token() };
        let closed = link.closed.clone();
        actix::spawn(async move {
            let mut origin = Origin::new(address);
            while let Some(dialled) = closed.run_until_cancelled(term.cluster.bus.dial(term.address, address)).await {
                let Some(pipe) = dialled else {
                    sleep(term.cluster.timing.heartbeat() / 4).await;
                    continue;
                };
                report.send_replace(true);
                term.links_changed.notify_waiters();
                let mut outgoing = OutgoingPipe::new(&term, pipe.outbox.clone(), &mut origin);
                closed.run_until_cancelled(outgoing.serve(pipe, &mut queue)).await;
                report.send_replace(false);
                outgoing.recover(&mut queue);
            }
        });
        link
    }

    pub fn send(&self, root: SessionId, command: Command) {
        _ = self.requests.send(LinkRequest::Command(root, command));
    }

    /// Whether the node has the tree's folder, and so has tried to take it.
    pub(super) async fn offer(&self, root: SessionId) -> bool {
        let (sender, reply) = oneshot::channel();
        self.is_up()
            && self.requests.send(LinkRequest::Offer(root, sender)).is_ok()
            && reply.await.is_ok_and(|reply| reply == Ok(true.into()))
    }

    pub(super) fn is_up(&self) -> bool {
        *self.is_up.borrow()
    }

    pub(super) async fn until_up(&self) {
        _ = self.is_up.clone().wait_for(|is_up| *is_up).await;
    }

    pub(super) fn close(&self) {
        self.closed.cancel();
    }
}

/// The state of one pipe.
struct OutgoingPipe<'a> {
    term: &'a Term,
    outbox: Arc<PipeSender>,
    origin: &'a mut Origin,
    last_call: u64,
    calls: HashMap<u64, (SessionId, oneshot::Sender<CommandResult>)>,
    /// The trees whose events come down the pipe.
    watched: HashSet<SessionId>,
    executors: HashMap<Uuid, Executor>,
    departures: FuturesUnordered<LocalBoxFuture<'a, Uuid>>,
    /// The other node's calls that this node's executors have open.
    tool_calls: HashMap<(Uuid, String), (Arc<Watcher>, AbortHandle)>,
    answers: SelectAll<Abortable<LocalBoxStream<'a, ToOwner>>>,
}

impl<'a> OutgoingPipe<'a> {
    fn new(term: &'a Term, outbox: Arc<PipeSender>, origin: &'a mut Origin) -> Self {
        let (calls, watched, executors, departures, tool_calls, answers) = Default::default();
        Self { term, outbox, origin, last_call: 0, calls, watched, executors, departures, tool_calls, answers }
    }

    async fn serve(&mut self, mut pipe: Pipe, requests: &mut mpsc::UnboundedReceiver<LinkRequest>) {
        let executors = &self.term.services.executors;
        let mut joined = std::pin::pin!(executors.joined());
        let mut tidying = interval(self.term.cluster.timing.lease);
        self.introduce_executors();
        loop {
            tokio::select! {
                // An executor's last answer goes before the news that it has left.
                biased;
                Some(answer) = self.answers.next() => self.outbox.send(&answer),
                Some(watcher) = self.departures.next() => {
                    self.executors.remove(&watcher);
                    self.outbox.send(&ToOwner::ExecutorLeft(watcher));
                }
                () = &mut joined => {
                    joined.set(executors.joined());
                    self.introduce_executors();
                }
                Some(request) = requests.recv() => self.run(request),
                _ = tidying.tick() => self.drop_unwatched(),
                message = pipe.receive() => match message {
                    Some(message) => self.handle_message(message),
                    None => return,
                },
            }
        }
    }

    fn run(&mut self, request: LinkRequest) {
        self.last_call += 1;
        let id = self.last_call;
        let (root, command) = match request {
            LinkRequest::Command(root, command) => (root, command),
            LinkRequest::Offer(root, sender) => {
                self.calls.insert(id, (root, sender));
                return self.outbox.send(&ToOwner::Offer { id, root });
            }
        };
        let (sender, reply) = oneshot::channel();
        let (call, RemoteCaller { key, waiting }) = RemoteCommand::of(command, reply);
        // Whoever starts a side task watches it before it has an owner.
        let hub = &self.term.services.hub;
        if !self.watched.contains(&root) && hub.has_audience(root) {
            self.rewatch(&HashSet::from([root]));
        }
        if matches!(call, RemoteCommand::Watch { .. }) {
            self.watched.insert(root);
        }
        let (outbox, may_be_a_wait) = (self.outbox.clone(), matches!(call, RemoteCommand::Tool { .. }));
        self.calls.insert(id, (root, sender));
        self.outbox.send(&ToOwner::Command { id, root, key, call });
        actix::spawn(async move {
            if !waiting.await && may_be_a_wait {
                outbox.send(&ToOwner::Gone(id));
            }
        });
    }

    fn handle_message(&mut self, message: FromOwner) {
        match message {
            FromOwner::Result(id, outcome) => _ = self.calls.remove(&id).map(|(_, caller)| caller.send(outcome)),
            FromOwner::Relayed(Relayed::CallOpened { watcher, request }) => self.expect(watcher, request),
            FromOwner::Relayed(Relayed::CallClosed { watcher, request }) => {
                self.tool_calls.remove(&(watcher, request)).inspect(|(_, answers)| answers.abort());
            }
            FromOwner::Relayed(Relayed::Withdrawn(request)) => _ = self.term.services.withdrawals.send(request),
            FromOwner::Relayed(relayed) => self.term.services.hub.replay(relayed, self.origin),
        }
    }

    fn introduce_executors(&mut self) {
        for executor in self.term.services.executors.connected_here() {
            let (watcher, user) = (executor.watcher.id, executor.watcher.user);
            if self.executors.insert(watcher, executor.clone()).is_none() {
                let Executor { name, asks_itself, tools_version, root, watcher: connection, beside } = executor;
                self.outbox.send(&ToOwner::ExecutorJoined {
                    watcher,
                    user,
                    name,
                    asks_itself,
                    tools_version,
                    root,
                    beside,
                });
                self.departures.push(async move { connection.until_closed().map(|()| watcher).await }.boxed_local());
            }
        }
    }

    fn expect(&mut self, watcher: Uuid, request: String) {
        let Some(executor) = self.executors.get(&watcher) else { return };
        let answers = self.term.services.executors.expect(executor, &request);
        let answers = stream::unfold((answers, request.clone()), move |(mut answers, request)| async move {
            Some((
                ToOwner::Answer { watcher, request: request.clone(), answer: answers.next().await },
                (answers, request),
            ))
        });
        let (answers, abort) = stream::abortable(answers.boxed_local());
        self.answers.push(answers);
        self.tool_calls.insert((watcher, request), (executor.watcher.clone(), abort));
    }

    /// A tree with an open call is kept, since that call may be about to subscribe somebody.
    fn drop_unwatched(&mut self) {
        let mut wanted = self.term.services.hub.watched_trees();
        wanted.extend(self.calls.values().map(|(root, _)| *root));
        for root in self.watched.extract_if(|root| !wanted.contains(root)) {
            self.outbox.send(&ToOwner::Unwatch(root));
        }
    }

    /// After the pipe has broken. Its open calls fail, since they may or may not have been carried out.
    fn recover(self, unsent: &mut mpsc::UnboundedReceiver<LinkRequest>) {
        // An executor ends its calls when its connection drops, and the owner takes it that they have ended.
        for (executor, _) in self.tool_calls.values() {
            executor.close(Closed::Resync);
        }
        self.term.services.hub.lose(self.origin);
        self.rewatch(&self.watched);
        while let Ok(request) = unsent.try_recv() {
            if let LinkRequest::Command(root, command) = request {
                self.term.directory.route(root, command);
            }
        }
    }

    /// Gives each watcher of these trees a fresh snapshot from whichever node owns them by now, or else drops it.
    fn rewatch(&self, roots: &HashSet<SessionId>) {
        for (watcher, sessions) in self.term.services.hub.suspend(roots) {
            let (hub, directory) = (self.term.services.hub.clone(), self.term.directory.clone());
            actix::spawn(async move {
                for (session, root) in sessions.into_iter().filter(|(session, _)| hub.is_suspended(&watcher, *session))
                {
                    let (responder, reply) = Responder::new(None);
                    directory.route(
                        root,
                        Command::ForSession(session, SessionCommand::Subscribe(watcher.clone(), responder)),
                    );
                    if !matches!(reply.await, Ok(Ok(()))) {
                        watcher.close(Closed::Resync);
                        break;
                    }
                }
            });
        }
    }
}
