//! The subscriber list across nodes. A connection is listed only on its own node, where the owner's sends are replayed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use entity::{SessionId, UserId};
use parking_lot::Mutex;
use protocol::wire::TreeStatus;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Closed, Hub, Lists, Source, Subscription, Watcher};

/// Sends to another node, in order and without waiting.
pub(crate) type Relay = Arc<dyn Fn(Relayed) + Send + Sync>;

/// What a tree's owner does to connections that are on another node.
#[derive(Serialize, Deserialize)]
pub(crate) enum Relayed {
    Frame {
        user: UserId,
        watcher: Uuid,
        frame: String,
    },
    Subscribe {
        user: UserId,
        watcher: Uuid,
        session: SessionId,
        root: SessionId,
    },
    Publish {
        session: SessionId,
        frame: String,
    },
    Follow {
        parent: SessionId,
        child: SessionId,
    },
    Unfollow {
        parent: SessionId,
        child: SessionId,
    },
    ForgetTree {
        user: UserId,
        root: SessionId,
    },
    Announce {
        user: UserId,
        frame: String,
    },
    /// How many announcements there were before this pipe was opened.
    Announced {
        user: UserId,
        count: u64,
    },
    Status {
        user: UserId,
        root: SessionId,
        status: TreeStatus,
    },
    Resync {
        user: UserId,
        root: SessionId,
    },
    /// An executor is about to be sent a call, whose answers the owner wants.
    CallOpened {
        watcher: Uuid,
        request: String,
    },
    CallClosed {
        watcher: Uuid,
        request: String,
    },
    /// A client has taken back a request, which may be open on any node.
    Withdrawn(String),
}

/// Another node, which hears every announcement and status, and the events of the trees that it watches.
pub(super) struct Listener {
    relay: Relay,
    roots: HashSet<SessionId>,
}

/// What a stand-in for a connection on another node has in place of a queue.
pub(crate) struct Remote {
    pub relay: Relay,
    pub(super) watched: Mutex<HashSet<SessionId>>,
}

/// A node whose sends are replayed here.
pub(crate) struct Origin {
    node: Uuid,
    announcements: HashMap<UserId, u64>,
}

impl Origin {
    pub fn new(node: Uuid) -> Self {
        Self { node, announcements: HashMap::new() }
    }
}

impl Lists {
    /// To the nodes that watch the tree, or without one to all.
    pub(super) fn relay(&self, root: Option<SessionId>, relayed: impl Fn() -> Relayed) {
        let listeners = self.listeners.values().filter(|node| root.is_none_or(|root| node.roots.contains(&root)));
        for node in listeners {
            (node.relay)(relayed());
        }
    }
}

/// The owner's side.
impl Hub {
    pub fn add_listener(&self, id: Uuid, relay: Relay) {
        let mut lists = self.0.write();
        for (&user, connections) in &lists.users {
            relay(Relayed::Announced { user, count: connections.announcements });
            for (&root, (status, _)) in connections.statuses.iter().filter(|(_, (_, source))| *source == Source::Own) {
                relay(Relayed::Status { user, root, status: status.clone() });
            }
        }
        lists.listeners.insert(id, Listener { relay, roots: HashSet::new() });
    }

    pub fn remove_listener(&self, id: Uuid) {
        self.0.write().listeners.remove(&id);
    }

    pub fn tell_other_nodes(&self, relayed: impl Fn() -> Relayed) {
        self.0.read().relay(None, relayed);
    }

    pub fn set_mirrored(&self, id: Uuid, root: SessionId, is_mirrored: bool) {
        if let Some(Listener { roots, .. }) = self.0.write().listeners.get_mut(&id) {
            _ = if is_mirrored { roots.insert(root) } else { roots.remove(&root) };
        }
    }
}

/// The side of the node that the connections are on.
impl Hub {
    pub fn replay(&self, relayed: Relayed, origin: &mut Origin) {
        let find = |user, id| Some(self.0.read().users.get(&user)?.members.get(&id)?.watcher.clone());
        match relayed {
            Relayed::Frame { user, watcher, frame } => {
                _ = find(user, watcher).map(|watcher| watcher.send(frame.into()))
            }
            Relayed::Subscribe { user, watcher, session, root } => {
                find(user, watcher).inspect(|watcher| self.subscribe(watcher, session, root));
            }
            Relayed::Publish { session, frame } => self.0.read().publish(session, &frame.into()),
            Relayed::Follow { parent, child } => self.0.write().follow(parent, child),
            Relayed::Unfollow { parent, child } => self.0.write().unfollow(parent, child),
            Relayed::ForgetTree { user, root } => self.0.write().forget_tree(user, root),
            Relayed::Announce { user, frame } => {
                *origin.announcements.entry(user).or_default() += 1;
                self.0.read().announce(user, &frame.into());
            }
            // No snapshot holds an announcement, so a client that has missed one has to connect again.
            Relayed::Announced { user, count } => {
                if origin.announcements.insert(user, count).unwrap_or(0) != count {
                    self.0.read().users.get(&user).inspect(|connections| connections.close(Closed::Resync));
                }
            }
            Relayed::Status { user, root, status } => {
                self.0.write().users.entry(user).or_default().set_status(root, status, Source::Node(origin.node));
            }
            Relayed::Resync { user, root } => self.0.write().resync(user, root),
            Relayed::CallOpened { .. } | Relayed::CallClosed { .. } | Relayed::Withdrawn(_) => {}
        }
    }

    pub fn has_audience(&self, session: SessionId) -> bool {
        self.0.read().audiences.contains_key(&session)
    }

    pub fn watched_trees(&self) -> HashSet<SessionId> {
        let lists = self.0.read();
        let members = lists.users.values().flat_map(|connections| connections.members.values());
        members
            .flat_map(|member| member.subscriptions.values())
            .filter_map(|subscription| subscription.root())
            .collect()
    }

    /// Holds back these trees' events until their watchers subscribe again. Returns each one's sessions, with their roots.
    pub fn suspend(&self, roots: &HashSet<SessionId>) -> Vec<(Arc<Watcher>, BTreeMap<SessionId, SessionId>)> {
        let (mut lists, mut suspended) = (self.0.write(), Vec::new());
        for member in lists.users.values_mut().flat_map(|connections| connections.members.values_mut()) {
            let mut sessions = BTreeMap::new();
            for (session, subscription) in &mut member.subscriptions {
                if let Some(root) = subscription.root().filter(|root| roots.contains(root)) {
                    sessions.insert(*session, root);
                    *subscription = Subscription::Suspended;
                }
            }
            if !sessions.is_empty() {
                suspended.push((member.watcher.clone(), sessions));
            }
        }
        for (watcher, sessions) in &suspended {
            for session in sessions.keys() {
                lists.remove(watcher, *session);
            }
        }
        suspended
    }

    pub fn is_suspended(&self, watcher: &Watcher, session: SessionId) -> bool {
        self.0.read().subscription(watcher, session) == Some(Subscription::Suspended)
    }

    /// The node's statuses stand until an owner repeats them, or the store shows that they are over.
    pub fn lose(&self, origin: &Origin) {
        let mut lists = self.0.write();
        let sources = lists.users.values_mut().flat_map(|connections| connections.statuses.values_mut());
        for (_, source) in sources.filter(|(_, source)| *source == Source::Node(origin.node)) {
            *source = Source::Lost;
        }
    }

    /// Reports the trees that came to rest while their owner was out of reach.
    pub fn settle_statuses(&self, unfinished: &BTreeSet<SessionId>) {
        for connections in self.0.write().users.values_mut() {
            let is_over =
                |root: &SessionId, (_, source): &mut (_, _)| *source == Source::Lost && !unfinished.contains(root);
            for (root, (last, _)) in connections.statuses.extract_if(is_over).collect::<Vec<_>>() {
                let at_rest = TreeStatus { parent_session_id: last.parent_session_id, ..TreeStatus::default() };
                connections.set_status(root, at_rest, Source::Lost);
            }
        }
    }
}
