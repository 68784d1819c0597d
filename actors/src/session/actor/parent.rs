//! The actor of a parent, through which all of a tree's commands pass.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Handler, SpawnHandle};
use chrono::Utc;
use entity::SessionId;

use super::TimerElapsed;
use super::child::{ChildSession, FromParent, StopChild};
use super::host::{Host, TreeShared};
use crate::journal::{Effect, TransactionGuard};
use crate::run::{FromRun, Stopped};
use crate::session::AtRest;
use crate::session::child::ChildReport;
use crate::session::parent::{Command, Parent, ParentEffect, ParentInput, ParentJob, ParentJobResult};
use crate::session::step::{SessionInput, Step};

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
pub(super) struct FromChild(pub SessionId, pub ChildReport, pub TransactionGuard);

impl actix::Message for Command {
    type Result = ();
}

impl actix::Message for ParentJobResult {
    type Result = ();
}

impl ParentSession {
    pub(super) fn new(parent: Parent, shared: Arc<TreeShared>) -> Self {
        Self {
            parent: Box::new(parent),
            host: Host::new(shared),
            children: HashMap::new(),
            commands_seen: 0,
            linger: None,
        }
    }

    /// The guard that came with the input is released only when its step is in the journal.
    fn step(&mut self, input: ParentInput, _guard: Option<TransactionGuard>, context: &mut Context<Self>) {
        let mut step = Step::new(Utc::now());
        for effects in self.parent.handle(input, &mut step) {
            match effects {
                ParentEffect::StartChild(child) => {
                    let id = child.id();
                    self.children
                        .insert(id, ChildSession::new(child, self.host.shared.clone(), context.address()).start());
                }
                ParentEffect::SendToChild(id, input) => {
                    self.children[&id].do_send(FromParent(input, self.host.shared.journal.keep_open()))
                }
                ParentEffect::StopChild(id) => {
                    if let Some(child) = self.children.remove(&id) {
                        child.do_send(StopChild);
                    }
                }
                ParentEffect::RunJob(find) => step.effects.push(self.read(find, context.address())),
            }
        }
        self.host.carry_out(step, &self.parent.conversation, context);

        if let Some(timer) = self.linger.take() {
            context.cancel_future(timer);
        }
        if self.parent.is_at_rest() {
            let keeps_servers = self.host.shared.mcp.are_in_use() && !self.parent.deleted;
            let linger = if keeps_servers { LINGER_WITH_MCP } else { LINGER };
            self.linger = Some(context.run_later(linger, |session, _| session.offer_to_unload()));
        }
    }

    fn read(&self, find: ParentJob, address: Addr<Self>) -> Effect {
        // With its journal held, the tree is not loaded again while Git still works for it.
        let (shared, row) = (self.host.shared.clone(), self.parent.conversation.row.clone());
        let read = async move {
            address.do_send(find.run(&shared.tree_context.services, &row, &shared.tree_context.halt).await)
        };
        Effect::Then(Box::new(|| _ = actix::spawn(read)))
    }

    /// Goes through the journal, so that everything is stored by the time the directory hears of it.
    fn offer_to_unload(&self) {
        let offer = AtRest { root: self.parent.conversation.row.id, commands_seen: self.commands_seen };
        let directory = self.host.shared.tree_context.directory.clone();
        self.host.shared.journal.record(Vec::new(), vec![Effect::Then(Box::new(move || directory.do_send(offer)))]);
    }
}

impl Actor for ParentSession {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.host.started(self, context);
        self.step(ParentInput::Own(SessionInput::Resume), None, context);
    }
}

impl Handler<Command> for ParentSession {
    type Result = ();

    fn handle(&mut self, command: Command, context: &mut Context<Self>) {
        self.commands_seen += 1;
        self.step(ParentInput::Command(command), None, context);
    }
}

impl Handler<FromChild> for ParentSession {
    type Result = ();

    fn handle(&mut self, FromChild(child, report, guard): FromChild, context: &mut Context<Self>) {
        self.step(ParentInput::ChildReport(child, Box::new(report)), Some(guard), context);
    }
}

impl Handler<ParentJobResult> for ParentSession {
    type Result = ();

    fn handle(&mut self, found: ParentJobResult, context: &mut Context<Self>) {
        self.step(ParentInput::JobResult(found), None, context);
    }
}

impl Handler<FromRun> for ParentSession {
    type Result = ();

    fn handle(&mut self, FromRun(run, report): FromRun, context: &mut Context<Self>) {
        self.step(ParentInput::Own(SessionInput::Run(run, report)), None, context);
    }
}

impl Handler<Stopped> for ParentSession {
    type Result = ();

    fn handle(&mut self, Stopped(run, guard): Stopped, context: &mut Context<Self>) {
        self.step(ParentInput::Own(SessionInput::Stopped(run)), guard, context);
    }
}

impl Handler<TimerElapsed> for ParentSession {
    type Result = ();

    fn handle(&mut self, TimerElapsed(timer): TimerElapsed, context: &mut Context<Self>) {
        self.step(ParentInput::Own(SessionInput::Timer(timer)), None, context);
    }
}
