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

pub(crate) use messages::{CallNumber, Execute, FromRun, RunId, RunOrder, RunReport, Stop, Stopped};
pub(crate) use remote::Remote;
pub(crate) use workspace_call::{RunWorkspace, ThisMachine, WorkspaceCall};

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

pub(crate) struct Run<W> {
    run: Arc<RunContext>,
    workspace: W,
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

impl<W> Run<W> {
    pub fn new(run: RunContext, workspace: W) -> Self {
        Self {
            workspace,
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

impl<W: RunWorkspace> Actor for Run<W> {
    type Context = Context<Self>;
}

impl<W: RunWorkspace> Handler<Execute> for Run<W> {
    type Result = ();

    fn handle(&mut self, Execute(order, committed): Execute, context: &mut Context<Self>) {
        let run = self.run.clone();
        let asks_model = matches!(order, RunOrder::CallModel(_));
        let opens_call = matches!(order, RunOrder::CallTool { .. } | RunOrder::CallExecutor(_));
        let work = match order {
            RunOrder::CommitWorktree(worktree, message) => {
                let committed = self.workspace.commit(run.clone(), worktree, message);
                committed.map(move |branch| run.report(RunReport::Committed(branch))).boxed_local()
            }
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
                let call = self.open_call(index);
                self.workspace.run_tool(call, self.commands.clone(), job)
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

impl<W: RunWorkspace> Handler<Stop> for Run<W> {
    type Result = ();

    fn handle(&mut self, Stop(guard): Stop, _: &mut Context<Self>) {
        // A tool takes its time to end, and the tree's other commits must not wait for that.
        self.guard = guard.filter(|_| self.working == 0 || (self.is_asking_model && self.open_calls == 0));
        self.run.stop.cancel();
        self.owes_stopped = true;
        self.acknowledge();
    }
}

impl<W> Drop for Run<W> {
    /// A run that panics still ends, as `FAILED`.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.run.stop.cancel();
            self.run.report(RunReport::Died);
        }
    }
}
