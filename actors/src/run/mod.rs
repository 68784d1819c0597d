//! A run's actor: it does the slow work that its session orders, and reports each event once.

mod attempt;
mod images;
mod messages;
mod model;
mod remote;
mod workspace_call;

use std::sync::Arc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Recipient, WrapFuture};
use entity::SessionId;
use futures::FutureExt;
use protocol::ToolOutput;
use tokio_util::sync::CancellationToken;
use workspace::RunCommands;
use workspace::mcp::Connections;

use crate::journal::{Journal, TransactionGuard};
use crate::llm_actor::Complete;
use crate::services::Services;
use crate::tools;
use crate::tree::Tree;
use workspace_call::WorkspaceCall;

pub(crate) use messages::{CallNumber, Execute, FromRun, RunId, RunOrder, RunReport, Stop, Stopped};
pub(crate) use remote::Remote;

pub(crate) struct RunContext {
    pub id: RunId,
    pub tree: Arc<Tree>,
    pub session_id: SessionId,
    pub reports: Recipient<FromRun>,
    pub stopped: Recipient<Stopped>,
    pub services: Arc<Services>,
    pub llm: Recipient<Complete>,
    pub mcp: Arc<Connections>,
    /// This run's own. Halting the tree cancels it too.
    pub stop: CancellationToken,
    pub span: tracing::Span,
    /// The tree does not count as gone while a tool of this run works.
    pub journal: Journal,
}

impl RunContext {
    fn report(&self, report: RunReport) {
        self.reports.do_send(FromRun(self.id, report));
    }

    fn finished(&self, index: usize, mut output: ToolOutput) {
        if output.is_error && self.stop.is_cancelled() {
            output.text = tools::marked_as_interrupted(&output.text);
        }
        self.report(RunReport::Finished { index, output: Box::new(output) });
    }
}

pub(crate) struct Run {
    run: Arc<RunContext>,
    commands: Arc<RunCommands>,
    /// Ends the workspace calls that are open, which between two rounds are the background commands.
    end_calls: CancellationToken,
    last_call: CallNumber,
    working: usize,
    /// How many of `working` are workspace calls.
    open_calls: usize,
    is_asking_model: bool,
    owes_stopped: bool,
    guard: Option<TransactionGuard>,
}

impl Run {
    pub fn new(run: RunContext) -> Self {
        Self {
            commands: Arc::new(RunCommands::new(run.tree.variables())),
            end_calls: run.stop.child_token(),
            last_call: CallNumber(0),
            run: Arc::new(run),
            working: 0,
            open_calls: 0,
            is_asking_model: false,
            owes_stopped: false,
            guard: None,
        }
    }

    fn open_call(&mut self, index: usize) -> Arc<WorkspaceCall> {
        self.last_call.0 += 1;
        self.open_calls += 1;
        Arc::new(WorkspaceCall::new(self.run.clone(), index, self.last_call, self.end_calls.clone()))
    }

    fn acknowledge(&mut self) {
        if self.working == 0 && std::mem::take(&mut self.owes_stopped) {
            self.run.stopped.do_send(Stopped(self.run.id, self.guard.take()));
        }
    }
}

impl Actor for Run {
    type Context = Context<Self>;
}

impl Handler<Execute> for Run {
    type Result = ();

    fn handle(&mut self, Execute(order, committed): Execute, context: &mut Context<Self>) {
        let run = self.run.clone();
        let asks_model = matches!(order, RunOrder::CallModel(_));
        let opens_call = matches!(order, RunOrder::CallTool { .. } | RunOrder::CallExecutor(_));
        let work = match order {
            RunOrder::CommitWorktree(worktree, message) => async move {
                run.report(RunReport::Committed(run.services.runner.git.commit(&worktree, &message).await))
            }
            .boxed_local(),
            // A correction's stop has overtaken this order while it waited for its commit.
            _ if run.stop.is_cancelled() => return,
            RunOrder::CallModel(request) => async move {
                let call = run.tree.until_models().then(|()| model::call(&run, request, committed));
                _ = run.stop.run_until_cancelled(call).await;
            }
            .boxed_local(),
            RunOrder::EndBackgroundCommands => {
                return std::mem::replace(&mut self.end_calls, run.stop.child_token()).cancel();
            }
            RunOrder::CallTool { index, job } => {
                self.open_call(index).run_here(self.commands.clone(), job).boxed_local()
            }
            RunOrder::CallMcpTool { index, tool, arguments } => async move {
                let output = run.stop.run_until_cancelled(run.mcp.call(&run.services.mcp, &tool, *arguments)).await;
                run.finished(index, output.unwrap_or_else(Connections::cancelled));
            }
            .boxed_local(),
            RunOrder::FindExecutor { index, workspace, bound } => {
                remote::locate(run, index, workspace, bound).boxed_local()
            }
            RunOrder::CallExecutor(remote) => {
                let call = self.open_call(remote.index);
                async move { call.finished(images::check(remote::call(&call, *remote).await).await) }.boxed_local()
            }
        };
        self.working += 1;
        self.is_asking_model = asks_model;
        context.spawn(work.into_actor(self).map(move |(), run, _| {
            run.working -= 1;
            run.open_calls -= usize::from(opens_call);
            run.acknowledge();
        }));
    }
}

impl Handler<Stop> for Run {
    type Result = ();

    fn handle(&mut self, Stop(guard): Stop, _: &mut Context<Self>) {
        // A tool takes its time to end, and the tree's other commits must not wait for that.
        self.guard = guard.filter(|_| self.working == 0 || (self.is_asking_model && self.open_calls == 0));
        self.run.stop.cancel();
        self.owes_stopped = true;
        self.acknowledge();
    }
}

impl Drop for Run {
    /// A run that panics still ends, as `FAILED`.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.run.stop.cancel();
            self.run.report(RunReport::Died);
        }
    }
}
