//! A run's actor: it does the slow work that its session orders, and reports each event once.

mod model;
mod remote;
mod slots;

use std::sync::Arc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Recipient, WrapFuture};
use entity::SessionId;
use entity::agent::{McpTool, Worktree};
use entity::execution::Branch;
use futures::FutureExt;
use llm::{Chunk, Request};
use protocol::ToolOutput;
use protocol::wire::Retry;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use workspace::ToolJob;
use workspace::mcp::Connections;

use crate::executors::Seat;
use crate::llm_actor::Complete;
use crate::services::Services;
use crate::session::{Cue, Heard, Hold, Journal, RunId, Stimulus, Tree};
use crate::tools;

pub(crate) use remote::Remote;
pub(crate) use slots::Slots;

/// `index` is a call's place in its reply.
pub(crate) enum Order {
    Ask(Arc<Request>),
    Work {
        index: usize,
        job: ToolJob,
    },
    /// Finds the executor for a LOCAL call.
    Locate {
        index: usize,
        workspace: String,
        bound: Option<String>,
    },
    Send(Box<Remote>),
    Mcp {
        index: usize,
        tool: Arc<McpTool>,
        arguments: Box<Map<String, Value>>,
    },
    /// Commits what the run leaves in its worktree, with this message. A stop does not end it.
    Commit(Box<Worktree>, String),
    Stop,
}

/// An order. A model call comes ahead of its commit, so that its request is ready to go on the cue.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct OnCue(pub Order, pub Option<Cue>);

/// A stop that comes before any commit. If it can be acknowledged at once, it all fits one transaction.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Interrupt(pub Hold);

pub(crate) enum Report {
    Chunk(Chunk),
    Retry(Retry),
    /// The model call has failed for good.
    Failed {
        error: String,
        overflow: bool,
    },
    Located {
        index: usize,
        seat: Seat,
        was_bound: Option<String>,
    },
    /// The executor's own user has decided on an approval.
    Decided {
        index: usize,
        approved: bool,
    },
    Finished {
        index: usize,
        output: ToolOutput,
    },
    Committed(Branch),
    /// The model connection is closed, and every tool has ended.
    Stopped,
    Died,
}

pub(crate) struct RunSetting {
    pub id: RunId,
    pub tree: Arc<Tree>,
    pub session_id: SessionId,
    pub session: Recipient<Heard>,
    pub services: Arc<Services>,
    pub llm: Recipient<Complete>,
    pub mcp: Arc<Connections>,
    /// This run's own. Halting the tree cancels it too.
    pub stop: CancellationToken,
    pub span: tracing::Span,
    /// The tree does not count as gone while a tool of this run works.
    pub _journal: Journal,
}

impl RunSetting {
    fn report(&self, report: Report) {
        self.session.do_send(Heard(Stimulus::Run(self.id, report), None));
    }

    fn finished(&self, index: usize, mut output: ToolOutput) {
        if output.is_error && self.stop.is_cancelled() {
            output.text = tools::marked_as_interrupted(&output.text);
        }
        self.report(Report::Finished { index, output });
    }
}

pub(crate) struct Run {
    setting: Arc<RunSetting>,
    working: usize,
    is_asking_model: bool,
    owes_stopped: bool,
    hold: Option<Hold>,
}

impl Run {
    pub fn new(setting: RunSetting) -> Self {
        Self { setting: Arc::new(setting), working: 0, is_asking_model: false, owes_stopped: false, hold: None }
    }

    fn stop(&mut self) {
        self.setting.stop.cancel();
        self.owes_stopped = true;
        self.acknowledge();
    }

    fn acknowledge(&mut self) {
        if self.working == 0 && std::mem::take(&mut self.owes_stopped) {
            self.setting.session.do_send(Heard(Stimulus::Run(self.setting.id, Report::Stopped), self.hold.take()));
        }
    }
}

impl Actor for Run {
    type Context = Context<Self>;
}

impl Handler<OnCue> for Run {
    type Result = ();

    fn handle(&mut self, OnCue(order, cue): OnCue, context: &mut Context<Self>) {
        let run = self.setting.clone();
        let asks_model = matches!(order, Order::Ask(_));
        let work = match order {
            Order::Stop => return self.stop(),
            Order::Commit(worktree, message) => {
                async move { run.report(Report::Committed(run.services.runner.git.commit(&worktree, &message).await)) }
                    .boxed_local()
            }
            // An interrupt has overtaken this order while it waited for its commit.
            _ if run.stop.is_cancelled() => return,
            Order::Ask(request) => {
                async move { _ = run.stop.run_until_cancelled(model::call(&run, request, cue)).await }.boxed_local()
            }
            Order::Work { index, job } => {
                async move { run.finished(index, run.services.runner.run(job, run.stop.clone()).await) }.boxed_local()
            }
            Order::Mcp { index, tool, arguments } => async move {
                let output = run.stop.run_until_cancelled(run.mcp.call(&run.services.mcp, &tool, *arguments)).await;
                let cancelled =
                    || ToolOutput::failure("The MCP server was told to cancel the call, which may have begun.");
                run.finished(index, output.unwrap_or_else(cancelled));
            }
            .boxed_local(),
            Order::Locate { index, workspace, bound } => remote::locate(run, index, workspace, bound).boxed_local(),
            Order::Send(call) => async move { run.finished(call.index, remote::call(&run, *call).await) }.boxed_local(),
        };
        self.working += 1;
        self.is_asking_model = asks_model;
        context.spawn(work.into_actor(self).map(|(), run, _| {
            run.working -= 1;
            run.acknowledge();
        }));
    }
}

impl Handler<Interrupt> for Run {
    type Result = ();

    fn handle(&mut self, Interrupt(hold): Interrupt, _: &mut Context<Self>) {
        // A tool takes its time to end, and the tree's other commits must not wait for that.
        self.hold = (self.working == 0 || self.is_asking_model).then_some(hold);
        self.stop();
    }
}

impl Drop for Run {
    /// A run that panics still ends, as `FAILED`.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.setting.stop.cancel();
            self.setting.report(Report::Died);
        }
    }
}
