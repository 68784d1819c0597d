//! The subscriber list: who watches which session, whether or not its tree is loaded.

mod backlog;
mod relay;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bytestring::ByteString;
use entity::{SessionId, UserId};
use parking_lot::RwLock;
use protocol::wire::{Event, TreeStatus};
use uuid::Uuid;

use relay::Listener;

pub(crate) use backlog::Watcher;
pub use backlog::{Closed, Frames};
pub(crate) use relay::{Origin, Relay, Relayed};

/// Sessions that one connection can watch. Past it the connection is dropped, and starts afresh.
const MAX_SUBSCRIPTIONS: usize = 1 << 18;
/// Past it the oldest is forgotten, and that child's next run is sent again.
const MAX_DECLINED: usize = 4_096;

#[derive(Default)]
pub(crate) struct Hub(RwLock<Lists>);

#[derive(Default)]
struct Lists {
    audiences: HashMap<SessionId, Vec<Arc<Watcher>>>,
    users: HashMap<UserId, UserConnections>,
    listeners: HashMap<Uuid, Listener>,
    shut: bool,
}

#[derive(Default)]
struct UserConnections {
    members: HashMap<Uuid, Member>,
    /// The latest status of each tree that is not at rest, for connections yet to come.
    statuses: HashMap<SessionId, (TreeStatus, Source)>,
    /// Counts this node's own, so that another can tell whether it has missed any.
    announcements: u64,
}

/// Which node a status came from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Own,
    Node(Uuid),
    Lost,
}

struct Member {
    watcher: Arc<Watcher>,
    subscriptions: HashMap<SessionId, Subscription>,
    /// The children that it unsubscribed from, so that a follow-up does not subscribe it again.
    declined: BTreeSet<SessionId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Subscription {
    Watches {
        root: SessionId,
    },
    /// It watches a child through its parent, until the child's run ends.
    Follows {
        root: SessionId,
    },
    /// It may have missed events, and gets none until it has a fresh snapshot.
    Suspended,
}

impl Subscription {
    fn root(&self) -> Option<SessionId> {
        match self {
            Self::Watches { root } | Self::Follows { root } => Some(*root),
            Self::Suspended => None,
        }
    }
}

impl Hub {
    pub fn join(self: &Arc<Self>, watcher: &Arc<Watcher>) -> Frames {
        let mut lists = self.0.write();
        watcher.send(Event::Connected { user_id: watcher.user }.frame(None, None));
        if lists.shut {
            watcher.close(Closed::Shutdown);
        }
        let connections = lists.users.entry(watcher.user).or_default();
        for (root, (status, _)) in &connections.statuses {
            watcher.send(status_frame(*root, status));
        }
        connections.members.insert(
            watcher.id,
            Member { watcher: watcher.clone(), subscriptions: HashMap::new(), declined: BTreeSet::new() },
        );
        Frames::new(watcher.clone(), self.clone())
    }

    fn leave(&self, watcher: &Watcher) {
        let mut lists = self.0.write();
        let member = lists.users.get_mut(&watcher.user).and_then(|connections| connections.members.remove(&watcher.id));
        for session in member.into_iter().flat_map(|member| member.subscriptions.into_keys()) {
            lists.remove(watcher, session);
        }
        if lists.audiences.len() < lists.audiences.capacity() / 8 {
            lists.audiences.shrink_to_fit();
        }
    }

    pub fn subscribe(&self, watcher: &Arc<Watcher>, session: SessionId, root: SessionId) {
        let Some(remote) = &watcher.remote else {
            return self.0.write().add(watcher, session, Subscription::Watches { root });
        };
        remote.watched.lock().insert(session);
        watcher.relay(|| Relayed::Subscribe { user: watcher.user, watcher: watcher.id, session, root });
    }

    /// Subscribes the parent's watchers to a child that is about to run.
    pub fn follow(&self, parent: SessionId, child: SessionId) {
        let mut lists = self.0.write();
        lists.follow(parent, child);
        lists.relay(Some(parent), || Relayed::Follow { parent, child });
    }

    /// Ends what `follow` began, after the last event of the child's run.
    pub fn unfollow(&self, parent: SessionId, child: SessionId) {
        let mut lists = self.0.write();
        lists.unfollow(parent, child);
        lists.relay(Some(parent), || Relayed::Unfollow { parent, child });
    }

    /// Ends every subscription to a tree that has been deleted.
    pub fn forget_tree(&self, user: UserId, root: SessionId) {
        let mut lists = self.0.write();
        lists.forget_tree(user, root);
        lists.relay(Some(root), || Relayed::ForgetTree { user, root });
    }

    pub fn unsubscribe(&self, watcher: &Watcher, session: SessionId) {
        let mut lists = self.0.write();
        let Some(member) = lists.member(watcher) else { return };
        if member.subscriptions.remove(&session) != Some(Subscription::Watches { root: session }) {
            member.declined.insert(session);
        }
        if member.declined.len() > MAX_DECLINED {
            member.declined.pop_first();
        }
        lists.remove(watcher, session);
    }

    pub fn is_subscribed(&self, watcher: &Watcher, session: SessionId) -> bool {
        match &watcher.remote {
            Some(remote) => remote.watched.lock().contains(&session),
            None => self.0.read().subscription(watcher, session).is_some_and(|each| each.root().is_some()),
        }
    }

    /// Sends to a session's watchers. The frame is made only if there are any.
    pub fn publish(&self, root: SessionId, session: SessionId, frame: impl FnOnce() -> ByteString) {
        let (lists, frame) = (self.0.read(), LazyCell::new(frame));
        for watcher in lists.audiences.get(&session).into_iter().flatten() {
            watcher.send(frame.clone());
        }
        lists.relay(Some(root), || Relayed::Publish { session, frame: frame.to_string() });
    }

    /// Sends to all of a user's connections.
    pub fn announce(&self, user: UserId, frame: &ByteString) {
        let mut lists = self.0.write();
        lists.users.entry(user).or_default().announcements += 1;
        lists.announce(user, frame);
        lists.relay(None, || Relayed::Announce { user, frame: frame.to_string() });
    }

    pub fn set_status(&self, user: UserId, root: SessionId, status: TreeStatus) {
        let mut lists = self.0.write();
        lists.relay(None, || Relayed::Status { user, root, status: status.clone() });
        lists.users.entry(user).or_default().set_status(root, status, Source::Own);
    }

    /// Drops the watchers of a tree whose events may have been lost with a commit.
    pub fn resync(&self, user: UserId, root: SessionId) {
        let mut lists = self.0.write();
        lists.resync(user, root);
        lists.relay(None, || Relayed::Resync { user, root });
    }

    /// Drops every connection, since every tree has been halted.
    pub fn resync_all(&self) {
        for connections in self.0.write().users.values_mut() {
            (connections.statuses, connections.announcements) = Default::default();
            connections.close(Closed::Resync);
        }
    }

    pub fn shut(&self) {
        let mut lists = self.0.write();
        lists.shut = true;
        for connections in lists.users.values() {
            connections.close(Closed::Shutdown);
        }
    }
}

impl UserConnections {
    fn set_status(&mut self, root: SessionId, status: TreeStatus, source: Source) {
        let frame = status_frame(root, &status);
        for member in self.members.values() {
            member.watcher.send(frame.clone());
        }
        if status.tree_running {
            self.statuses.insert(root, (status, source));
        } else {
            self.statuses.remove(&root);
        }
    }

    fn close(&self, why: Closed) {
        for member in self.members.values() {
            member.watcher.close(why);
        }
    }
}

fn status_frame(root: SessionId, status: &TreeStatus) -> ByteString {
    Event::SessionTreeStatus(status.clone()).frame(Some(root), None)
}

impl Lists {
    fn publish(&self, session: SessionId, frame: &ByteString) {
        for watcher in self.audiences.get(&session).into_iter().flatten() {
            watcher.send(frame.clone());
        }
    }

    fn announce(&self, user: UserId, frame: &ByteString) {
        if let Some(connections) = self.users.get(&user) {
            for member in connections.members.values() {
                member.watcher.send(frame.clone());
            }
        }
    }

    fn follow(&mut self, parent: SessionId, child: SessionId) {
        let is_new =
            |member: &mut Member| !member.subscriptions.contains_key(&child) && !member.declined.contains(&child);
        for watcher in self.audiences.get(&parent).cloned().unwrap_or_default() {
            if self.member(&watcher).is_some_and(is_new) {
                self.add(&watcher, child, Subscription::Follows { root: parent });
            }
        }
    }

    fn unfollow(&mut self, parent: SessionId, child: SessionId) {
        for watcher in self.audiences.get(&child).cloned().unwrap_or_default() {
            if let Some(member) = self.member(&watcher)
                && member.subscriptions.get(&child) == Some(&Subscription::Follows { root: parent })
            {
                member.subscriptions.remove(&child);
                self.remove(&watcher, child);
            }
        }
    }

    fn forget_tree(&mut self, user: UserId, root: SessionId) {
        for member in self.users.get_mut(&user).into_iter().flat_map(|user| user.members.values_mut()) {
            for (session, _) in member.subscriptions.extract_if(|_, each| each.root() == Some(root)) {
                self.audiences.remove(&session);
            }
        }
    }

    fn resync(&mut self, user: UserId, root: SessionId) {
        let Some(connections) = self.users.get_mut(&user) else { return };
        connections.statuses.remove(&root);
        let watching = |member: &&Member| member.subscriptions.values().any(|each| each.root() == Some(root));
        for member in connections.members.values().filter(watching) {
            member.watcher.close(Closed::Resync);
        }
    }

    fn member(&mut self, watcher: &Watcher) -> Option<&mut Member> {
        self.users.get_mut(&watcher.user)?.members.get_mut(&watcher.id)
    }

    fn subscription(&self, watcher: &Watcher, session: SessionId) -> Option<Subscription> {
        self.users.get(&watcher.user)?.members.get(&watcher.id)?.subscriptions.get(&session).copied()
    }

    fn add(&mut self, watcher: &Arc<Watcher>, session: SessionId, subscription: Subscription) {
        let Some(member) = self.member(watcher) else { return };
        if member.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return watcher.close(Closed::Behind);
        }
        member.declined.remove(&session);
        if member.subscriptions.insert(session, subscription).is_none_or(|earlier| earlier.root().is_none()) {
            self.audiences.entry(session).or_default().push(watcher.clone());
        }
    }

    fn remove(&mut self, watcher: &Watcher, session: SessionId) {
        let Some(audience) = self.audiences.get_mut(&session) else { return };
        audience.retain(|other| other.id != watcher.id);
        if audience.is_empty() {
            self.audiences.remove(&session);
        }
    }
}
