//! The actor of a parent, through which all of a tree's commands pass.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Handler, SpawnHandle};
use chrono::Utc;
use entity::SessionId;

use super::Heard;
use super::child::{ChildSession, FromParent, Retire};
use super::host::{Host, Shared};
use crate::directory::AtRest;
use crate::session::child::News;
use crate::session::journal::Hold;
use crate::session::parent::{Command, Find, Found, Input, Mail, Parent};
use crate::session::step::{Effect, Step, Stimulus};

/// How long a tree at rest stays loaded, in case its user carries on.
const LINGER: Duration = Duration::from_secs(5);
/// An MCP server can keep state, such as an open page, that the user's next message counts on.
const LINGER_WITH_MCP: Duration = Duration::from_secs(600);

pub(crate) struct ParentSession {
    parent: Box<Parent>,
    host: Host,
    children: HashMap<SessionId, Addr<ChildSession>>,
    /// Lets the directory tell whether a command is still on its way here.
    commands_seen: u64,
    linger: Option<SpawnHandle>,
}

#[derive(actix::Message)]
#[rtype(result = "()")]
pub(super) struct FromChild(pub SessionId, pub News, pub Hold);

impl actix::Message for Command {
    type Result = ();
}

impl actix::Message for Found {
    type Result = ();
}

impl ParentSession {
    pub(super) fn new(parent: Parent, shared: Arc<Shared>) -> Self {
        Self {
            parent: Box::new(parent),
            host: Host::new(shared),
            children: HashMap::new(),
            commands_seen: 0,
            linger: None,
        }
    }

    /// The hold that came with the input is released only when its step is in the journal.
    fn step(&mut self, input: Input, _hold: Option<Hold>, context: &mut Context<Self>) {
        let mut step = Step::new(Utc::now());
        for mail in self.parent.handle(input, &mut step) {
            match mail {
                Mail::Adopt(child) => {
                    let id = child.id();
                    self.children
                        .insert(id, ChildSession::new(child, self.host.shared.clone(), context.address()).start());
                }
                Mail::Tell(id, input) => self.children[&id].do_send(FromParent(input, self.host.shared.journal.hold())),
                Mail::Retire(id) => self.children.remove(&id).into_iter().for_each(|child| child.do_send(Retire)),
                Mail::Find(find) => step.effects.push(self.read(find, context.address())),
            }
        }
        self.host.carry_out(step, &self.parent.talk, context);

        self.linger.take().into_iter().for_each(|timer| _ = context.cancel_future(timer));
        if self.parent.is_at_rest() {
            let keeps_servers = self.host.shared.mcp.are_in_use() && !self.parent.deleted;
            let linger = if keeps_servers { LINGER_WITH_MCP } else { LINGER };
            self.linger = Some(context.run_later(linger, |session, _| session.offer_to_unload()));
        }
    }

    fn read(&self, find: Find, address: Addr<Self>) -> Effect {
        // With its journal held, the tree is not loaded again while Git still works for it.
        let (shared, row) = (self.host.shared.clone(), self.parent.talk.row.clone());
        let read = async move { address.do_send(find.run(&shared.home.services, &row, &shared.home.halt).await) };
        Effect::Then(Box::new(|| _ = actix::spawn(read)))
    }

    /// Goes through the journal, so that everything is stored by the time the directory hears of it.
    fn offer_to_unload(&self) {
        let offer = AtRest { root: self.parent.talk.row.id, commands_seen: self.commands_seen };
        let directory = self.host.shared.home.directory.clone();
        self.host.shared.journal.record(Vec::new(), vec![Effect::Then(Box::new(move || directory.do_send(offer)))]);
    }
}

impl Actor for ParentSession {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.host.started(self, context);
        self.step(Input::Own(Stimulus::Resume), None, context);
    }
}

impl Handler<Command> for ParentSession {
    type Result = ();

    fn handle(&mut self, command: Command, context: &mut Context<Self>) {
        self.commands_seen += 1;
        self.step(Input::Command(command), None, context);
    }
}

impl Handler<FromChild> for ParentSession {
    type Result = ();

    fn handle(&mut self, FromChild(child, news, hold): FromChild, context: &mut Context<Self>) {
        self.step(Input::News(child, Box::new(news)), Some(hold), context);
    }
}

impl Handler<Found> for ParentSession {
    type Result = ();

    fn handle(&mut self, found: Found, context: &mut Context<Self>) {
        self.step(Input::Found(found), None, context);
    }
}

impl Handler<Heard> for ParentSession {
    type Result = ();

    fn handle(&mut self, Heard(stimulus, hold): Heard, context: &mut Context<Self>) {
        self.step(Input::Own(stimulus), hold, context);
    }
}
