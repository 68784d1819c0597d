//! A link from another node, as the node that owns the trees sees it.
//!
//! Each connection over there has a stand-in here, so the sessions cannot tell it from one of this node's own.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use entity::{SessionId, UserId};
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use protocol::Error;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::Term;
use super::messages::{CommandResult, FromOwner, RemoteCommand, ToOwner};
use crate::executors::Executor;
use crate::session::Command;
use crate::watch::{Closed, Relay, Watcher};

struct IncomingPipe {
    term: Arc<Term>,
    pipe: Uuid,
    relay: Relay,
    executors: RefCell<HashMap<Uuid, Arc<Watcher>>>,
    /// Cancelled when the call's client has gone.
    calls: RefCell<HashMap<u64, CancellationToken>>,
}

/// Runs until the pipe breaks. Every client over there then counts as gone.
pub(super) async fn serve(term: Arc<Term>, id: Uuid) {
    let Some(mut pipe) = term.cluster.bus.accept(id).await else { return };
    let outbox = pipe.outbox.clone();
    let relay: Relay = Arc::new(move |relayed| outbox.send(&FromOwner::Relayed(relayed)));
    term.services.hub.add_listener(id, relay.clone());
    let incoming = IncomingPipe { term, pipe: id, relay, executors: RefCell::default(), calls: RefCell::default() };

    let mut replies = FuturesUnordered::new();
    loop {
        tokio::select! {
            // A call reaches its tree before the next message is read, which keeps commands in order.
            biased;
            Some((id, outcome)) = replies.next() => {
                incoming.calls.borrow_mut().remove(&id);
                pipe.outbox.send(&FromOwner::Result(id, outcome));
            }
            message = pipe.receive() => match message {
                Some(message) => replies.extend(incoming.handle_message(message)),
                None => return,
            },
        }
    }
}

impl IncomingPipe {
    fn handle_message(&self, message: ToOwner) -> Option<LocalBoxFuture<'_, (u64, CommandResult)>> {
        let services = &self.term.services;
        match message {
            ToOwner::Command { id, root, key, call } => {
                let gone = self.calls.borrow_mut().entry(id).or_default().clone();
                let outcome = async move {
                    let outcome = gone.run_until_cancelled(self.carry_out(root, key, call)).await;
                    if outcome.is_none() {
                        self.drop_abandoned_waits(root);
                    }
                    (id, outcome.unwrap_or_else(|| Err(Error::interrupted())))
                };
                return Some(outcome.boxed_local());
            }
            ToOwner::Offer { id, root } => {
                return Some(async move { (id, self.term.try_to_take(root).await.map(Into::into)) }.boxed_local());
            }
            ToOwner::Gone(id) => _ = self.calls.borrow().get(&id).inspect(|gone| gone.cancel()),
            ToOwner::Unwatch(root) => services.hub.set_mirrored(self.pipe, root, false),
            ToOwner::ExecutorJoined { watcher, user, name, asks_itself, tools_version, root, beside } => {
                let watcher = self.stand_in(watcher, user);
                self.executors.borrow_mut().insert(watcher.id, watcher.clone());
                services.executors.add(Executor { name, asks_itself, tools_version, watcher, root, beside });
            }
            ToOwner::ExecutorLeft(watcher) => {
                self.executors.borrow_mut().remove(&watcher).inspect(|executor| executor.close(Closed::Shutdown));
            }
            ToOwner::Answer { watcher, request, answer } => {
                if let Some(executor) = self.executors.borrow().get(&watcher) {
                    services.executors.answer(executor, request, answer);
                }
            }
        }
        None
    }

    async fn carry_out(&self, root: SessionId, key: Option<String>, call: RemoteCommand) -> CommandResult {
        let services = &self.term.services;
        let mut claim = None;
        if let Some(key) = key {
            let mut turn = std::pin::pin!(services.claims.take_hashed(key, root));
            let taken = claim.insert(match turn.as_mut().now_or_never() {
                Some(taken) => taken,
                None => {
                    self.drop_abandoned_waits(root);
                    turn.await
                }
            });
            if let Some(first) = services.store.receipt(&taken.key).await? {
                return serde_json::from_value(first).map_err(|_| Error::reused_key())?;
            }
        }
        let (command, reply) = call.into_command(claim, |watcher, user| {
            services.hub.set_mirrored(self.pipe, root, true);
            self.stand_in(watcher, user)
        });
        self.term.directory.route(root, command);
        reply.await
    }

    /// A wait whose client has gone keeps its key, and so holds up its repeat, until the parent's next step.
    fn drop_abandoned_waits(&self, root: SessionId) {
        self.term.directory.route(root, Command::Wake);
    }

    fn stand_in(&self, id: Uuid, user: UserId) -> Arc<Watcher> {
        let executor = self.executors.borrow().get(&id).cloned();
        executor.unwrap_or_else(|| Watcher::stand_in(id, user, self.relay.clone()))
    }
}

impl Drop for IncomingPipe {
    fn drop(&mut self) {
        self.term.services.hub.remove_listener(self.pipe);
        for executor in self.executors.get_mut().values() {
            executor.close(Closed::Shutdown);
        }
    }
}
