//! Finds a tree's actor by its id: loads the tree on use, and unloads it when nothing holds it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, ArbiterHandle, AsyncContext, Context, Handler, Recipient};
use entity::SessionId;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::llm::Complete;
use crate::services::Services;
use crate::session::{self, Command, Home, ParentSession};

const FIRST_RELOAD: Duration = Duration::from_millis(100);
const SLOWEST_RELOAD: Duration = Duration::from_secs(30);

/// A thread that trees live on, with its own model client.
pub(crate) struct Lane {
    pub arbiter: ArbiterHandle,
    pub llm: Recipient<Complete>,
}

pub(crate) struct Directory {
    services: Arc<Services>,
    lanes: Vec<Lane>,
    loads: usize,
    trees: HashMap<SessionId, Entry>,
    /// How often in a row each tree has been lost, to slow down its reloading.
    losses: HashMap<SessionId, u32>,
    closing: Option<Vec<oneshot::Sender<()>>>,
}

struct Entry {
    parent: Addr<ParentSession>,
    halt: CancellationToken,
    commands_sent: u64,
    /// Commands that came while the tree was being unloaded. It is loaded again for them.
    overtaken: Option<Vec<Command>>,
}

#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Route(pub SessionId, pub Command);

#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct AtRest {
    pub root: SessionId,
    pub commands_seen: u64,
}

/// Halts every tree, and says when their last tools have ended.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Close(pub oneshot::Sender<()>);

/// Takes commands again, once a `Close` has been answered.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Reopen;

#[derive(actix::Message)]
#[rtype(result = "()")]
struct Gone(SessionId, Result<(), Error>);

impl Directory {
    pub fn new(services: Arc<Services>, lanes: Vec<Lane>) -> Self {
        Self { services, lanes, loads: 0, trees: HashMap::new(), losses: HashMap::new(), closing: None }
    }

    fn load(&mut self, root: SessionId, directory: Addr<Self>) -> Entry {
        self.loads += 1;
        let lane = &self.lanes[self.loads % self.lanes.len()];
        let halt = CancellationToken::new();
        let home = Home {
            services: self.services.clone(),
            llm: lane.llm.clone(),
            directory: directory.clone().recipient(),
            halt: halt.clone(),
        };
        let (parent, life) = session::tree(root, home);
        lane.arbiter.spawn(async move {
            // In a task of its own, so that even a panic is reported.
            let ended = actix::spawn(life).await.unwrap_or_else(|_| Err(Error::interrupted()));
            directory.do_send(Gone(root, ended));
        });
        Entry { parent, halt, commands_sent: 0, overtaken: None }
    }

    fn reload_later(&mut self, root: SessionId, directory: Addr<Self>) {
        let losses = self.losses.entry(root).or_default();
        let delay = FIRST_RELOAD.saturating_mul(2u32.saturating_pow(*losses)).min(SLOWEST_RELOAD);
        *losses += 1;
        let store = self.services.store.clone();
        actix::spawn(async move {
            tokio::time::sleep(delay).await;
            store.until_healthy().await;
            directory.do_send(Route(root, Command::Wake));
        });
    }

    fn report_if_closed(&mut self) {
        if let Some(waiting) = self.closing.as_mut().filter(|_| self.trees.is_empty()) {
            waiting.drain(..).for_each(|closed| _ = closed.send(()));
        }
    }
}

impl Actor for Directory {
    type Context = Context<Self>;
}

impl Handler<Route> for Directory {
    type Result = ();

    fn handle(&mut self, Route(root, command): Route, context: &mut Context<Self>) {
        if self.closing.is_some() {
            return;
        }
        let mut entry = self.trees.remove(&root).unwrap_or_else(|| self.load(root, context.address()));
        match &mut entry.overtaken {
            Some(waiting) => waiting.push(command),
            None => {
                entry.commands_sent += 1;
                entry.parent.do_send(command);
            }
        }
        self.trees.insert(root, entry);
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
        let overtaken = self.trees.remove(&root).and_then(|entry| entry.overtaken);
        match ended {
            Ok(()) => _ = self.losses.remove(&root),
            Err(error) => {
                tracing::warn!(session = %root, %error, "A tree was lost, and will be loaded again from storage");
                self.reload_later(root, context.address());
            }
        }
        for command in overtaken.into_iter().flatten() {
            self.handle(Route(root, command), context);
        }
        self.report_if_closed();
    }
}

impl Handler<Close> for Directory {
    type Result = ();

    fn handle(&mut self, Close(closed): Close, _: &mut Context<Self>) {
        self.closing.get_or_insert_default().push(closed);
        self.trees.values().for_each(|entry| entry.halt.cancel());
        self.report_if_closed();
    }
}

impl Handler<Reopen> for Directory {
    type Result = ();

    fn handle(&mut self, _: Reopen, _: &mut Context<Self>) {
        self.closing = None;
    }
}
