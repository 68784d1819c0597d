//! What every session actor does with a step: journal it, and drive the session's run and timers.

use std::collections::HashMap;
use std::sync::Arc;

use actix::{Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use parking_lot::Mutex;
use tracing::Span;
use workspace::mcp::Connections;

use super::{Heard, Home};
use crate::metrics::Counted;
use crate::run::{Interrupt, OnCue, Order, Run, RunSetting};
use crate::session::conversation::Conversation;
use crate::session::journal::Journal;
use crate::session::step::{Control, Effect, RunId, Step, Stimulus, TimerId};
use crate::spans::RunSpans;

/// What the actors of one tree share.
pub(super) struct Shared {
    pub home: Home,
    pub journal: Journal,
    /// That of the parent's run, under which its children's go.
    pub parents_span: Mutex<Span>,
    pub mcp: Arc<Connections>,
}

pub(super) struct Host {
    pub shared: Arc<Shared>,
    run: Option<Current>,
    timers: HashMap<TimerId, SpawnHandle>,
}

struct Current {
    id: RunId,
    address: Addr<Run>,
    spans: RunSpans,
    _active: Counted,
}

impl Host {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, run: None, timers: HashMap::new() }
    }

    pub fn started<A: Actor<Context = Context<A>>>(&self, actor: &A, context: &mut Context<A>) {
        let halted = self.shared.home.halt.clone().cancelled_owned();
        context.spawn(halted.into_actor(actor).map(|(), _, context| context.stop()));
    }

    pub fn carry_out<A>(&mut self, step: Step, talk: &Conversation, context: &mut Context<A>)
    where
        A: Actor<Context = Context<A>> + Handler<Heard>,
    {
        let Step { writes, mut effects, controls, .. } = step;
        if let Some(Current { spans, .. }) = &mut self.run {
            for effect in &effects {
                if let Effect::Emit { event, .. } = effect {
                    spans.observe(event);
                }
            }
        }
        if self.run.as_ref().map(|run| run.id) != talk.run() {
            self.run = talk.run().map(|id| self.start_run(id, talk, context));
            if talk.is_parent() {
                *self.shared.parents_span.lock() =
                    self.run.as_ref().map_or_else(Span::none, |run| run.spans.run.clone());
            }
        }
        for control in controls {
            match (control, &self.run) {
                (Control::Order(id, order), Some(run)) if id == run.id => {
                    let run = run.address.clone();
                    effects.push(match order {
                        Order::Ask(_) => Effect::Prepare(Box::new(move |cue| run.do_send(OnCue(order, Some(cue))))),
                        _ => Effect::Then(Box::new(move || run.do_send(OnCue(order, None)))),
                    });
                }
                (Control::Interrupt, Some(run)) => run.address.do_send(Interrupt(self.shared.journal.hold())),
                (Control::Order(..) | Control::Interrupt, _) => {}
                (Control::StartTimer(timer, after), _) => {
                    self.timers.insert(timer, context.notify_later(Heard(Stimulus::Timer(timer), None), after));
                }
                (Control::CancelTimer(timer), _) => {
                    self.timers.remove(&timer).into_iter().for_each(|timer| _ = context.cancel_future(timer))
                }
            }
        }
        self.shared.journal.record(writes, effects);
    }

    fn start_run<A>(&self, id: RunId, talk: &Conversation, context: &Context<A>) -> Current
    where
        A: Actor<Context = Context<A>> + Handler<Heard>,
    {
        let Shared { home, journal, parents_span, mcp } = &*self.shared;
        let above = if talk.is_parent() { Span::none() } else { parents_span.lock().clone() };
        let spans = RunSpans::new(&above, talk.row.id, &talk.agent_type);
        let setting = RunSetting {
            id,
            tree: talk.tree.clone(),
            session_id: talk.row.id,
            session: context.address().recipient(),
            services: home.services.clone(),
            llm: home.llm.clone(),
            mcp: mcp.clone(),
            stop: home.halt.child_token(),
            span: spans.run.clone(),
            _journal: journal.clone(),
        };
        Current { id, address: Run::new(setting).start(), spans, _active: Counted::new(&home.services.metrics.runs) }
    }
}

impl Drop for Host {
    /// A session that panicked leaves its tree in no known state, so the tree is loaded again from storage.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.shared.journal.abort();
        }
    }
}
