//! Finds a tree's actor by its id: loads the tree on use, and unloads it when nothing holds it.
//! In a cluster it loads only the trees that this node owns, and passes the other commands on.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use actix::{
    Actor, ActorFutureExt, Addr, ArbiterHandle, AsyncContext, Context, Handler, Recipient, SpawnHandle, WrapFuture,
};
use backon::{BackoffBuilder, ExponentialBuilder};
use entity::SessionId;
use protocol::Error;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cluster::{LocalTrees, Place, Term};
use crate::llm_actor::Complete;
use crate::memory;
use crate::services::Services;
use crate::session::{self, AtRest, Command, ParentSession, Route, TreeContext};

const FIRST_RELOAD: Duration = Duration::from_millis(100);
const SLOWEST_RELOAD: Duration = Duration::from_secs(30);
/// A tree that is lost this often while storage works has a write that can never be stored. From then on its losses
/// count as crashes, or it would pay for the same model call without end.
const MAX_EXCUSED_LOSSES: usize = 20;

/// A tree that is lost this often in a row while storage works will never load, and is left until it is used again.
const MAX_RELOADS: usize = 30;
/// A tree that has lived this long was not lost for the same reason as before.
const HEALTHY_AFTER: Duration = Duration::from_secs(600);

/// A thread that trees live on, with its own model client.
pub(crate) struct Worker {
    pub arbiter: ArbiterHandle,
    pub llm: Recipient<Complete>,
}

pub(crate) struct Directory {
    services: Arc<Services>,
    workers: Vec<Worker>,
    loads: usize,
    trees: HashMap<SessionId, Entry>,
    /// How often in a row each tree has been lost, to slow down its reloading.
    losses: HashMap<SessionId, usize>,
    /// The trees that a storage failure has halted, until they are loaded again.
    halted_by_storage: BTreeSet<SessionId>,
    closing: Option<Vec<oneshot::Sender<()>>>,
    /// Present in a cluster.
    term: Option<Arc<Term>>,
    /// The commands that wait for their tree's owner to be found.
    placing: HashMap<SessionId, (SpawnHandle, Vec<Command>)>,
}

struct Entry {
    parent: Addr<ParentSession>,
    halt: CancellationToken,
    loaded_at: Instant,
    commands_sent: u64,
    /// Commands that came while the tree was being unloaded. It is loaded again for them.
    overtaken: Option<Vec<Command>>,
}

/// Halts every tree, and says when their last tools have ended. Returns the trees at once.
#[derive(actix::Message)]
#[rtype(result = "Vec<SessionId>")]
pub(crate) struct Close(pub oneshot::Sender<()>);

/// Takes commands, at the start or once every tree has gone after a `Close`.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Open(pub Option<Arc<Term>>);

/// Wakes those of these trees that are not on their way already.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Resume(pub BTreeSet<SessionId>);

/// An outage has halted these trees, here or on another node.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct HaltedByStorage(pub BTreeSet<SessionId>);

#[derive(actix::Message)]
#[rtype(result = "()")]
struct Gone(SessionId, Result<(), Error>);

impl Directory {
    pub fn new(services: Arc<Services>, workers: Vec<Worker>) -> Self {
        let (trees, losses, halted_by_storage, placing) = Default::default();
        Self { services, workers, loads: 0, trees, losses, halted_by_storage, closing: None, term: None, placing }
    }

    fn deliver(&mut self, root: SessionId, command: Command, directory: &Context<Self>) {
        let mut entry = self.trees.remove(&root).unwrap_or_else(|| self.load(root, directory.address()));
        match &mut entry.overtaken {
            Some(waiting) => waiting.push(command),
            None => {
                entry.commands_sent += 1;
                entry.parent.do_send(command);
            }
        }
        self.trees.insert(root, entry);
    }

    fn send_to_owner(&mut self, term: &Arc<Term>, root: SessionId, command: Command, context: &mut Context<Self>) {
        if let Some((_, waiting)) = self.placing.get_mut(&root) {
            return waiting.push(command);
        }
        if let Some(owner) = term.known_owner(root) {
            return owner.send(root, command);
        }
        let search = term.place(root, &command).into_actor(self).map(move |place, directory, context| {
            if place.is_err() {
                directory.losses.remove(&root);
            }
            let waiting = directory.placing.remove(&root).into_iter().flat_map(|(_, waiting)| waiting);
            for (ahead, command) in waiting.enumerate() {
                match &place {
                    Ok(Place::Here) => directory.deliver(root, command, context),
                    Ok(Place::There(owner)) => owner.send(root, command),
                    // Unlike the command that the search was for, this one needs no folder.
                    Err(_) if ahead > 0 && matches!(command, Command::Delete(_)) => {
                        directory.handle(Route(root, command), context);
                    }
                    Err(error) => command.refuse(error.clone()),
                }
            }
        });
        self.placing.insert(root, (context.spawn(search), vec![command]));
    }

    fn load(&mut self, root: SessionId, directory: Addr<Self>) -> Entry {
        self.loads += 1;
        let worker = &self.workers[self.loads % self.workers.len()];
        let halt = CancellationToken::new();
        let context = TreeContext {
            services: self.services.clone(),
            llm: worker.llm.clone(),
            directory: directory.clone().recipient(),
            halt: halt.clone(),
            was_halted_by_storage: self.halted_by_storage.remove(&root),
        };
        let (parent, life) = session::tree(root, context);
        worker.arbiter.spawn(async move {
            // In a task of its own, so that even a panic is reported.
            let ended = actix::spawn(life).await.unwrap_or_else(|_| Err(Error::interrupted()));
            directory.do_send(Gone(root, ended));
        });
        Entry { parent, halt, loaded_at: Instant::now(), commands_sent: 0, overtaken: None }
    }

    fn reload_later(&mut self, root: SessionId, directory: Addr<Self>) {
        let losses = self.losses.entry(root).or_default();
        let Some(delay) = reload_delay(*losses) else {
            return tracing::error!(session = %root, "A tree was lost {MAX_RELOADS} times in a row. It is tried again only when it is used");
        };
        // An outage is not the tree's fault, so it never uses up the last reload.
        *losses += usize::from(self.services.store.health().is_ok() || *losses + 1 < MAX_RELOADS);
        let store = self.services.store.clone();
        actix::spawn(async move {
            tokio::time::sleep(delay).await;
            store.until_healthy().await;
            directory.do_send(Route(root, Command::Wake));
        });
    }

    fn give_back_memory_if_it_stays_quiet(&self, context: &mut Context<Self>) {
        let loads = self.loads;
        context.run_later(memory::GIVE_BACK_AFTER, move |directory, _| {
            if directory.loads == loads {
                memory::give_back();
            }
        });
    }

    fn report_if_closed(&mut self) {
        if let Some(waiting) = self.closing.as_mut().filter(|_| self.trees.is_empty()) {
            for closed in waiting.drain(..) {
                _ = closed.send(());
            }
        }
    }
}

fn reload_delay(losses: usize) -> Option<Duration> {
    let backoff = ExponentialBuilder::new().with_min_delay(FIRST_RELOAD).with_max_delay(SLOWEST_RELOAD);
    backoff.with_max_times(MAX_RELOADS).build().nth(losses)
}

impl LocalTrees for Addr<Directory> {
    fn route(&self, root: SessionId, command: Command) {
        self.do_send(Route(root, command));
    }

    fn open(&self, term: Arc<Term>) {
        self.do_send(Open(Some(term)));
    }

    fn resume(&self, roots: BTreeSet<SessionId>) {
        self.do_send(Resume(roots));
    }
}

impl Actor for Directory {
    type Context = Context<Self>;
}

impl Handler<Route> for Directory {
    type Result = ();

    fn handle(&mut self, Route(root, command): Route, context: &mut Context<Self>) {
        match &self.term {
            _ if self.closing.is_some() => {}
            Some(term) if !self.trees.contains_key(&root) => self.send_to_owner(&term.clone(), root, command, context),
            _ => self.deliver(root, command, context),
        }
    }
}

impl Handler<AtRest> for Directory {
    type Result = ();

    fn handle(&mut self, AtRest { root, commands_seen }: AtRest, _: &mut Context<Self>) {
        if let Some(entry) = self.trees.get_mut(&root).filter(|entry| entry.commands_sent == commands_seen) {
            entry.overtaken.get_or_insert_default();
            entry.halt.cancel();
        }
    }
}

impl Handler<Gone> for Directory {
    type Result = ();

    fn handle(&mut self, Gone(root, ended): Gone, context: &mut Context<Self>) {
        let entry = self.trees.remove(&root);
        if entry.as_ref().is_some_and(|entry| entry.loaded_at.elapsed() > HEALTHY_AFTER) {
            self.losses.remove(&root);
        }
        let overtaken = entry.and_then(|entry| entry.overtaken);
        match ended {
            Ok(()) => _ = self.losses.remove(&root),
            Err(error) => {
                tracing::warn!(session = %root, %error, "A tree was lost, with what it had not stored");
                let is_excused = self.services.store.health().is_err()
                    || self.losses.get(&root).is_none_or(|losses| *losses < MAX_EXCUSED_LOSSES);
                if is_excused && error != Error::interrupted() {
                    self.halted_by_storage.insert(root);
                }
                self.reload_later(root, context.address());
            }
        }
        for command in overtaken.into_iter().flatten() {
            self.handle(Route(root, command), context);
        }
        if self.trees.is_empty() {
            self.give_back_memory_if_it_stays_quiet(context);
        }
        self.report_if_closed();
    }
}

impl Handler<Close> for Directory {
    type Result = Vec<SessionId>;

    fn handle(&mut self, Close(closed): Close, context: &mut Context<Self>) -> Vec<SessionId> {
        self.term = None;
        for (_, (search, _)) in self.placing.drain() {
            context.cancel_future(search);
        }
        self.closing.get_or_insert_default().push(closed);
        for entry in self.trees.values() {
            entry.halt.cancel();
        }
        self.report_if_closed();
        self.trees.keys().copied().collect()
    }
}

impl Handler<Open> for Directory {
    type Result = ();

    fn handle(&mut self, Open(term): Open, _: &mut Context<Self>) {
        (self.closing, self.term) = (None, term);
        self.losses.clear();
    }
}

impl Handler<HaltedByStorage> for Directory {
    type Result = ();

    fn handle(&mut self, HaltedByStorage(roots): HaltedByStorage, _: &mut Context<Self>) {
        self.halted_by_storage = roots;
    }
}

impl Handler<Resume> for Directory {
    type Result = ();

    fn handle(&mut self, Resume(roots): Resume, context: &mut Context<Self>) {
        for root in roots {
            if !self.trees.contains_key(&root) && !self.placing.contains_key(&root) && !self.losses.contains_key(&root)
            {
                self.handle(Route(root, Command::Wake), context);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_that_is_lost_again_and_again_is_reloaded_ever_more_slowly_and_then_left() {
        let delays: Vec<_> = (0..1_000).map_while(reload_delay).map(|delay| delay.as_millis()).collect();
        assert_eq!((&delays[..3], delays.last(), delays.len()), (&[100, 200, 400][..], Some(&30_000), 30));
    }
}
