//! The actor of a child.

use std::sync::Arc;

use actix::{Actor, ActorContext, Addr, Context, Handler};
use chrono::Utc;

use super::TimerElapsed;
use super::host::{Host, TreeShared};
use super::parent::{FromChild, ParentSession};
use crate::journal::TransactionGuard;
use crate::run::{FromRun, Stopped};
use crate::session::child::{Child, ChildInput};
use crate::session::step::{SessionInput, Step};

pub(super) struct ChildSession {
    child: Box<Child>,
    host: Host,
    parent: Addr<ParentSession>,
}

#[derive(actix::Message)]
#[rtype(result = "()")]
pub(super) struct FromParent(pub ChildInput, pub TransactionGuard);

/// The last message that a child gets.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(super) struct StopChild;

impl ChildSession {
    pub fn new(child: Box<Child>, shared: Arc<TreeShared>, parent: Addr<ParentSession>) -> Self {
        Self { child, host: Host::new(shared), parent }
    }

    /// The guard that came with the input is released only when its step is in the journal.
    fn step(&mut self, input: ChildInput, _guard: Option<TransactionGuard>, context: &mut Context<Self>) {
        let mut step = Step::new(Utc::now());
        for report in self.child.handle(input, &mut step) {
            self.parent.do_send(FromChild(self.child.id(), report, self.host.shared.journal.keep_open()));
        }
        self.host.carry_out(step, &self.child.conversation, context);
    }
}

impl Actor for ChildSession {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.host.started(self, context);
    }
}

impl Handler<FromParent> for ChildSession {
    type Result = ();

    fn handle(&mut self, FromParent(input, guard): FromParent, context: &mut Context<Self>) {
        self.step(input, Some(guard), context);
    }
}

impl Handler<FromRun> for ChildSession {
    type Result = ();

    fn handle(&mut self, FromRun(run, report): FromRun, context: &mut Context<Self>) {
        self.step(ChildInput::Own(SessionInput::Run(run, report)), None, context);
    }
}

impl Handler<Stopped> for ChildSession {
    type Result = ();

    fn handle(&mut self, Stopped(run, guard): Stopped, context: &mut Context<Self>) {
        self.step(ChildInput::Own(SessionInput::Stopped(run)), guard, context);
    }
}

impl Handler<TimerElapsed> for ChildSession {
    type Result = ();

    fn handle(&mut self, TimerElapsed(timer): TimerElapsed, context: &mut Context<Self>) {
        self.step(ChildInput::Own(SessionInput::Timer(timer)), None, context);
    }
}

impl Handler<StopChild> for ChildSession {
    type Result = ();

    fn handle(&mut self, _: StopChild, context: &mut Context<Self>) {
        context.stop();
    }
}
