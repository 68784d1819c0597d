//! What every session actor does with a step: journal it, and drive the session's run and timers.

use std::collections::HashMap;
use std::sync::Arc;

use actix::{Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, Handler, SpawnHandle, WrapFuture};
use parking_lot::Mutex;
use tracing::Span;
use workspace::mcp::Connections;

use super::{TimerElapsed, TreeContext};
use crate::journal::{Effect, Journal};
use crate::metrics::GaugeGuard;
use crate::run::{Execute, FromRun, Run, RunContext, RunId, RunOrder, RunWorkspace, Stop, Stopped, ThisMachine};
use crate::session::conversation::Conversation;
use crate::session::step::{Control, Step, TimerId};
use crate::spans::RunSpans;

/// An actor that can own a run and timers.
pub(super) trait SessionActor:
    Actor<Context = Context<Self>> + Handler<FromRun> + Handler<Stopped> + Handler<TimerElapsed>
{
}

impl<A: Actor<Context = Context<A>> + Handler<FromRun> + Handler<Stopped> + Handler<TimerElapsed>> SessionActor for A {}

/// What the actors of one tree share.
pub(super) struct TreeShared {
    pub tree_context: TreeContext,
    pub journal: Journal,
    /// That of the parent's run, under which its children's go.
    pub parents_span: Mutex<Span>,
    pub mcp: Arc<Connections>,
}

pub(super) struct Host {
    pub shared: Arc<TreeShared>,
    run: Option<Current>,
    timers: HashMap<TimerId, SpawnHandle>,
}

struct Current {
    id: RunId,
    address: Addr<Run<ThisMachine>>,
    spans: RunSpans,
    _active: GaugeGuard,
}

impl Host {
    pub fn new(shared: Arc<TreeShared>) -> Self {
        Self { shared, run: None, timers: HashMap::new() }
    }

    pub fn started<A: Actor<Context = Context<A>>>(&self, actor: &A, context: &mut Context<A>) {
        let halted = self.shared.tree_context.halt.clone().cancelled_owned();
        context.spawn(halted.into_actor(actor).map(|(), _, context| context.stop()));
    }

    pub fn carry_out<A>(&mut self, step: Step, conversation: &Conversation, context: &mut Context<A>)
    where
        A: SessionActor,
    {
        let Step { writes, mut effects, controls, .. } = step;
        if let Some(Current { spans, .. }) = &mut self.run {
            for effect in &effects {
                if let Effect::Emit { event, .. } = effect {
                    spans.observe(event);
                }
            }
        }
        if self.run.as_ref().map(|run| run.id) != conversation.run() {
            self.run = conversation.run().map(|id| self.start_run(id, conversation, context));
            if conversation.is_parent() {
                *self.shared.parents_span.lock() =
                    self.run.as_ref().map_or_else(Span::none, |run| run.spans.run.clone());
            }
        }
        for control in controls {
            match (control, &self.run) {
                (Control::StartTimer(timer, after), _) => {
                    self.timers.insert(timer, context.notify_later(TimerElapsed(timer), after));
                }
                (Control::CancelTimer(timer), _) => {
                    if let Some(timer) = self.timers.remove(&timer) {
                        context.cancel_future(timer);
                    }
                }
                (control, Some(run)) => effects.extend(tell_run(control, run.id, &run.address, &self.shared.journal)),
                (_, None) => {}
            }
        }
        self.shared.journal.record(writes, effects);
    }

    fn start_run<A>(&self, id: RunId, conversation: &Conversation, context: &Context<A>) -> Current
    where
        A: SessionActor,
    {
        let TreeShared { tree_context, journal, parents_span, mcp } = &*self.shared;
        let above = if conversation.is_parent() { Span::none() } else { parents_span.lock().clone() };
        let spans = RunSpans::new(&above, conversation.row.id, &conversation.agent_type);
        let run_context = RunContext {
            id,
            tree: conversation.tree.clone(),
            session_id: conversation.row.id,
            reports: context.address().recipient(),
            stopped: context.address().recipient(),
            services: tree_context.services.clone(),
            llm: tree_context.llm.clone(),
            mcp: mcp.clone(),
            stop: tree_context.halt.child_token(),
            span: spans.run.clone(),
            journal: journal.clone(),
        };
        Current {
            id,
            address: Run::new(run_context, ThisMachine).start(),
            spans,
            _active: GaugeGuard::new(&tree_context.services.metrics.runs),
        }
    }
}

/// Sends the run what must not wait for the commit. Returns what must.
pub(in crate::session) fn tell_run<W: RunWorkspace>(
    control: Control,
    id: RunId,
    run: &Addr<Run<W>>,
    journal: &Journal,
) -> Option<Effect> {
    match control {
        Control::Order(meant, order) if meant == id => {
            let run = run.clone();
            Some(match order {
                RunOrder::CallModel(_) => {
                    Effect::Prepare(Box::new(move |committed| run.do_send(Execute(order, Some(committed)))))
                }
                _ => Effect::Then(Box::new(move || run.do_send(Execute(order, None)))),
            })
        }
        Control::StopAfterCommit => {
            let run = run.clone();
            Some(Effect::Then(Box::new(move || run.do_send(Stop(None)))))
        }
        Control::StopAtOnce => {
            run.do_send(Stop(Some(journal.keep_open())));
            None
        }
        Control::Order(..) | Control::StartTimer(..) | Control::CancelTimer(_) => None,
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
