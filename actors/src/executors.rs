//! The connections that run LOCAL tools: which one a tree gets, and where each one's answers go.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use entity::{SessionId, UserId, session};
use parking_lot::Mutex;
use protocol::wire::{ClientKind, Event, Peer, ToolExecute};
use protocol::{ToolOutput, ToolProgress};
use serde::{Deserialize, Serialize};
use tokio::sync::futures::Notified;
use tokio::sync::{Notify, mpsc};
use uuid::Uuid;

use crate::watch::{Hub, Relayed, Watcher};

/// Starts the name of an executor that gave no id, and so cannot be recognised when it comes back.
const ANONYMOUS: &str = "connection:";

const MAX_UNREAD_ANSWERS: usize = 64;
/// A decision, a result, and room for a client that repeats itself. Streamed output does not take it.
const RESERVED_ANSWERS: usize = 8;

#[derive(Default)]
pub(crate) struct Executors {
    /// Oldest first.
    executors: Mutex<HashMap<UserId, Vec<Executor>>>,
    joined: Notify,
    calls: Mutex<HashMap<(Uuid, String), mpsc::Sender<Answer>>>,
}

/// A connected executor.
#[derive(Clone)]
pub(crate) struct Executor {
    pub name: String,
    /// It asks its own user for approval.
    pub asks_itself: bool,
    pub tools_version: u32,
    pub watcher: Arc<Watcher>,
    pub root: Option<String>,
    /// The executors that were connected when it came. It is not one of them that has reconnected.
    pub beside: Vec<String>,
}

pub(crate) struct ExecutorQuery<'a> {
    pub user: UserId,
    pub root: SessionId,
    pub workspace: &'a str,
    pub bound: Option<&'a str>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    /// Mao's clients do not say which way.
    Decided(Option<bool>),
    Progressed(ToolProgress),
    Finished(ToolOutput),
}

pub(crate) fn is_anonymous(name: &str) -> bool {
    name.starts_with(ANONYMOUS)
}

impl Executor {
    /// Whether this could be an executor with no id that has reconnected: the same kind, and come after it left.
    fn could_be(&self, earlier: &str) -> bool {
        let same_kind = earlier.split(' ').next() == self.name.split(' ').next();
        is_anonymous(earlier) && same_kind && self.beside.iter().all(|other| other != earlier)
    }

    /// Whether this could be Mao's terminal client, which ignores the frames of every session but the one that it watches.
    pub fn may_ignore_children(&self) -> bool {
        self.root.is_none() && self.name.starts_with(&format!("{ANONYMOUS}{:?} ", ClientKind::Cli))
    }

    /// A tree is bound only to an executor that can serve it. Any other gets the call only to say why it cannot.
    pub fn covers(&self, workspace: &str) -> bool {
        let workspace = Path::new(workspace);
        self.root.as_ref().is_none_or(|root| workspace.is_relative() || workspace.starts_with(root))
    }
}

impl Executors {
    pub fn join(&self, watcher: &Arc<Watcher>, peer: Peer, tools_version: u32) {
        if peer.client == ClientKind::Browser {
            return;
        }
        let name = peer
            .executor_id
            .map_or_else(|| format!("{ANONYMOUS}{:?} {}", peer.client, watcher.id), |id| format!("id:{id}"));
        let asks_itself = peer.client != ClientKind::Executor;
        self.add(Executor {
            name,
            asks_itself,
            tools_version,
            watcher: watcher.clone(),
            root: peer.root,
            beside: Vec::new(),
        });
    }

    /// An executor from another node brings its own `beside`, since this one may have started after those had left.
    pub fn add(&self, mut executor: Executor) {
        let mut executors = self.executors.lock();
        let executors = executors.entry(executor.watcher.user).or_default();
        executors.retain(|executor| !executor.watcher.is_closed());
        executor.beside.extend(executors.iter().map(|other| other.name.clone()));
        executors.push(executor);
        self.joined.notify_waiters();
    }

    /// Without the stand-ins for those on other nodes.
    pub fn connected_here(&self) -> Vec<Executor> {
        let is_here = |executor: &&Executor| executor.watcher.remote.is_none() && !executor.watcher.is_closed();
        self.executors.lock().values().flatten().filter(is_here).cloned().collect()
    }

    pub fn joined(&self) -> Notified<'_> {
        self.joined.notified()
    }

    /// Waits until there is an executor for the tree.
    pub async fn find(&self, wanted: &ExecutorQuery<'_>, hub: &Hub) -> Executor {
        loop {
            let joined = self.joined.notified();
            match self.choose(wanted, hub) {
                Some(executor) => return executor,
                None => joined.await,
            }
        }
    }

    /// The best of those that are connected now.
    pub fn choose(&self, wanted: &ExecutorQuery, hub: &Hub) -> Option<Executor> {
        let is_bound = |executor: &Executor| wanted.bound == Some(&executor.name);
        let may_take_over = |executor: &Executor| wanted.bound.is_none_or(|bound| executor.could_be(bound));
        let executors = self.executors.lock();
        let open = executors.get(&wanted.user)?.iter().filter(|executor| !executor.watcher.is_closed());
        // A terminal that watches the session is the one it was started from. Among equals the newest wins.
        let merit = |executor: &&Executor| {
            (is_bound(executor), executor.covers(wanted.workspace), hub.is_subscribed(&executor.watcher, wanted.root))
        };
        open.filter(|executor| is_bound(executor) || may_take_over(executor)).max_by_key(merit).cloned()
    }

    /// A call that the runtime makes for itself, which needs no approval. The caller limits the wait.
    pub async fn call(
        &self,
        executor: &Executor,
        row: &session::Model,
        tool_name: String,
        arguments: String,
    ) -> ToolOutput {
        let (request_id, workspace) = (Uuid::new_v4().to_string(), row.workspace.clone());
        let mut answers = self.expect(executor, &request_id);
        let call =
            ToolExecute { request_id, tool_name, arguments, workspace, need_approval: false, seen: Default::default() };
        executor.watcher.send(Event::ToolExecute(call).frame(Some(row.id), None));
        loop {
            if let Answer::Finished(output) = answers.next().await {
                return output;
            }
        }
    }

    pub fn expect(&self, executor: &Executor, request_id: &str) -> Answers<'_> {
        let (sender, receiver) = mpsc::channel(MAX_UNREAD_ANSWERS);
        let key = (executor.watcher.id, request_id.to_owned());
        self.calls.lock().insert(key.clone(), sender);
        executor.watcher.relay(|| Relayed::CallOpened { watcher: key.0, request: key.1.clone() });
        Answers { executors: self, watcher: executor.watcher.clone(), key, receiver }
    }

    /// False if this connection has no such call open, or answers it faster than the run reads.
    pub fn answer(&self, from: &Watcher, request_id: String, answer: Answer) -> bool {
        let is_output = matches!(answer, Answer::Progressed(ToolProgress::Printed(_)));
        let has_room = |call: &&mpsc::Sender<_>| !is_output || call.capacity() > RESERVED_ANSWERS;
        self.calls.lock().get(&(from.id, request_id)).filter(has_room).is_some_and(|call| call.try_send(answer).is_ok())
    }
}

/// The answers to one call, which is forgotten when this is dropped.
pub(crate) struct Answers<'a> {
    executors: &'a Executors,
    watcher: Arc<Watcher>,
    key: (Uuid, String),
    receiver: mpsc::Receiver<Answer>,
}

impl Answers<'_> {
    pub async fn next(&mut self) -> Answer {
        match self.receiver.recv().await {
            Some(answer) => answer,
            None => std::future::pending().await,
        }
    }
}

impl Drop for Answers<'_> {
    fn drop(&mut self) {
        self.executors.calls.lock().remove(&self.key);
        self.watcher.relay(|| Relayed::CallClosed { watcher: self.key.0, request: self.key.1.clone() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_executor_from_another_node_does_not_stand_in_for_one_that_it_was_connected_beside() {
        let (user, bound) = (UserId(1), "connection:Cli first");
        for (beside, takes_over) in [(vec![], true), (vec![bound.into()], false)] {
            let (executors, name) = (Executors::default(), "connection:Cli second".into());
            executors.add(Executor {
                name,
                asks_itself: true,
                tools_version: 0,
                watcher: Watcher::new(user, 0),
                root: None,
                beside,
            });
            let wanted = ExecutorQuery { user, root: SessionId(1), workspace: "", bound: Some(bound) };
            assert_eq!(executors.choose(&wanted, &Hub::default()).is_some(), takes_over);
        }
    }
}
