//! The subscriber list: who watches which session, whether or not its tree is loaded.

mod backlog;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use backlog::Watcher;
pub use backlog::{Closed, Frames};
use bytestring::ByteString;
use entity::{SessionId, UserId};
use parking_lot::RwLock;
use uuid::Uuid;

use crate::wire::{Event, TreeStatus};

/// Sessions that one connection can watch. Past it the connection is dropped, and starts afresh.
const MAX_SUBSCRIPTIONS: usize = 1 << 18;

#[derive(Default)]
pub(crate) struct Hub(RwLock<Lists>);

#[derive(Default)]
struct Lists {
    audiences: HashMap<SessionId, Vec<Arc<Watcher>>>,
    users: HashMap<UserId, Presence>,
    shut: bool,
}

#[derive(Default)]
struct Presence {
    members: HashMap<Uuid, Member>,
    /// The latest status of each tree that is not at rest, for connections yet to come.
    statuses: HashMap<SessionId, ByteString>,
}

struct Member {
    watcher: Arc<Watcher>,
    interests: HashMap<SessionId, Interest>,
}

#[derive(Clone, Copy, PartialEq)]
enum Interest {
    Watches {
        root: SessionId,
    },
    /// It unsubscribed, so a follow-up does not subscribe it again.
    Declined,
}

impl Hub {
    pub fn join(self: &Arc<Self>, watcher: &Arc<Watcher>) -> Frames {
        let mut lists = self.0.write();
        watcher.send(Event::Connected { user_id: watcher.user }.frame(None, None));
        if lists.shut {
            watcher.close(Closed::Shutdown);
        }
        let presence = lists.users.entry(watcher.user).or_default();
        presence.statuses.values().for_each(|status| watcher.send(status.clone()));
        presence.members.insert(watcher.id, Member { watcher: watcher.clone(), interests: HashMap::new() });
        Frames::new(watcher.clone(), self.clone())
    }

    fn leave(&self, watcher: &Watcher) {
        let mut lists = self.0.write();
        let member = lists.users.get_mut(&watcher.user).and_then(|presence| presence.members.remove(&watcher.id));
        for session in member.into_iter().flat_map(|member| member.interests.into_keys()) {
            lists.remove(watcher, session);
        }
    }

    pub fn subscribe(&self, watcher: &Arc<Watcher>, session: SessionId, root: SessionId) {
        self.0.write().add(watcher, session, root);
    }

    /// Subscribes the parent's watchers to a child that is about to run.
    pub fn follow(&self, parent: SessionId, child: SessionId) {
        let mut lists = self.0.write();
        for watcher in lists.audiences.get(&parent).cloned().unwrap_or_default() {
            if lists.interest(&watcher, child).is_none() {
                lists.add(&watcher, child, parent);
            }
        }
    }

    pub fn unsubscribe(&self, watcher: &Watcher, session: SessionId) {
        let mut lists = self.0.write();
        if let Some(interest) = lists.member(watcher).and_then(|member| member.interests.get_mut(&session)) {
            *interest = Interest::Declined;
            lists.remove(watcher, session);
        }
    }

    pub fn is_subscribed(&self, watcher: &Watcher, session: SessionId) -> bool {
        matches!(self.0.read().interest(watcher, session), Some(Interest::Watches { .. }))
    }

    /// Sends to a session's watchers. The frame is made only if there are any.
    pub fn publish(&self, session: SessionId, frame: impl FnOnce() -> ByteString) {
        if let Some(audience) = self.0.read().audiences.get(&session) {
            let frame = frame();
            audience.iter().for_each(|watcher| watcher.send(frame.clone()));
        }
    }

    /// Sends to all of a user's connections.
    pub fn announce(&self, user: UserId, frame: &ByteString) {
        if let Some(presence) = self.0.read().users.get(&user) {
            presence.members.values().for_each(|member| member.watcher.send(frame.clone()));
        }
    }

    pub fn set_status(&self, user: UserId, root: SessionId, status: TreeStatus) {
        let running = status.tree_running;
        let frame = Event::SessionTreeStatus(status).frame(Some(root), None);
        let mut lists = self.0.write();
        let presence = lists.users.entry(user).or_default();
        presence.members.values().for_each(|member| member.watcher.send(frame.clone()));
        if running {
            presence.statuses.insert(root, frame);
        } else {
            presence.statuses.remove(&root);
        }
    }

    /// Drops the watchers of a tree whose events may have been lost with a commit.
    pub fn resync(&self, user: UserId, root: SessionId) {
        let mut lists = self.0.write();
        let Some(presence) = lists.users.get_mut(&user) else { return };
        presence.statuses.remove(&root);
        let watching = |member: &&Member| member.interests.values().any(|each| *each == Interest::Watches { root });
        presence.members.values().filter(watching).for_each(|member| member.watcher.close(Closed::Resync));
    }

    /// Drops every connection, since every tree has been halted.
    pub fn resync_all(&self) {
        for presence in self.0.write().users.values_mut() {
            presence.statuses.clear();
            presence.members.values().for_each(|member| member.watcher.close(Closed::Resync));
        }
    }

    pub fn shut(&self) {
        let mut lists = self.0.write();
        lists.shut = true;
        for member in lists.users.values().flat_map(|presence| presence.members.values()) {
            member.watcher.close(Closed::Shutdown);
        }
    }
}

impl Lists {
    fn member(&mut self, watcher: &Watcher) -> Option<&mut Member> {
        self.users.get_mut(&watcher.user)?.members.get_mut(&watcher.id)
    }

    fn interest(&self, watcher: &Watcher, session: SessionId) -> Option<Interest> {
        self.users.get(&watcher.user)?.members.get(&watcher.id)?.interests.get(&session).copied()
    }

    fn add(&mut self, watcher: &Arc<Watcher>, session: SessionId, root: SessionId) {
        let Some(member) = self.member(watcher) else { return };
        if member.interests.len() >= MAX_SUBSCRIPTIONS {
            return watcher.close(Closed::Behind);
        }
        let watches = Interest::Watches { root };
        if member.interests.insert(session, watches) != Some(watches) {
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
