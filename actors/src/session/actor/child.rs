//! The actor of a child.

use std::sync::Arc;

use actix::{Actor, ActorContext, Addr, Context, Handler};
use chrono::Utc;

use super::Heard;
use super::host::{Host, Shared};
use super::parent::{FromChild, ParentSession};
use crate::session::child::{Child, Input};
use crate::session::journal::Hold;
use crate::session::step::Step;

pub(super) struct ChildSession {
    child: Box<Child>,
    host: Host,
    parent: Addr<ParentSession>,
}

#[derive(actix::Message)]
#[rtype(result = "()")]
pub(super) struct FromParent(pub Input, pub Hold);

/// The last message that a child gets.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(super) struct Retire;

impl ChildSession {
    pub fn new(child: Box<Child>, shared: Arc<Shared>, parent: Addr<ParentSession>) -> Self {
        Self { child, host: Host::new(shared), parent }
    }

    /// The hold that came with the input is released only when its step is in the journal.
    fn step(&mut self, input: Input, _hold: Option<Hold>, context: &mut Context<Self>) {
        let mut step = Step::new(Utc::now());
        for news in self.child.handle(input, &mut step) {
            self.parent.do_send(FromChild(self.child.id(), news, self.host.shared.journal.hold()));
        }
        self.host.carry_out(step, &self.child.talk, context);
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

    fn handle(&mut self, FromParent(input, hold): FromParent, context: &mut Context<Self>) {
        self.step(input, Some(hold), context);
    }
}

impl Handler<Heard> for ChildSession {
    type Result = ();

    fn handle(&mut self, Heard(stimulus, hold): Heard, context: &mut Context<Self>) {
        self.step(Input::Own(stimulus), hold, context);
    }
}

impl Handler<Retire> for ChildSession {
    type Result = ();

    fn handle(&mut self, _: Retire, context: &mut Context<Self>) {
        context.stop();
    }
}
