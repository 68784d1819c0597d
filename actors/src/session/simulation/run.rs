//! The real `Run` actor, between a provider and a workspace that do nothing until they are told.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};

use actix::{Actor, Addr, AsyncContext, Context, Handler, MessageResult};
use entity::agent::Worktree;
use entity::execution::Branch;
use entity::{SessionId, TaskId};
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use llm::{Chunk, Failure, Request};
use protocol::{ToolOutput, ToolProgress};
use tokio_util::sync::CancellationToken;
use workspace::{RunCommands, ToolJob};

use super::task::Task;
use super::world::Owner;
use crate::journal::{Journal, TransactionGuard};
use crate::llm_actor::Complete;
use crate::run::{FromRun, Run, RunContext, RunId, RunReport, RunWorkspace, Stopped, WorkspaceCall};
use crate::services::Services;
use crate::session::conversation::Conversation;

pub struct SimulatedRun {
    pub owner: Owner,
    pub session: SessionId,
    pub id: RunId,
    pub actor: Task<()>,
    surroundings: Task<()>,
    actions: mpsc::Receiver<RunAction>,
    /// The latest, which the run may have closed.
    pub request: Option<ModelRequest>,
    pub tools: Vec<WorkingTool>,
    pub commit: Option<oneshot::Sender<Branch>>,
    pub is_backing_off: bool,
}

#[derive(Clone)]
pub struct ModelRequest {
    /// The execution that was stored as running when it was sent.
    pub task: Option<TaskId>,
    pub chunks: UnboundedSender<Result<Chunk, Failure>>,
}

pub struct WorkingTool {
    pub is_command: bool,
    pub is_in_background: bool,
    cancel: CancellationToken,
    pub events: UnboundedSender<ToolEvent>,
}

pub enum ToolEvent {
    Progress(ToolProgress),
    Ended(Box<ToolOutput>),
}

/// All that can be seen of a run from outside.
pub enum RunAction {
    Report(RunReport),
    Stopped(Option<TransactionGuard>),
    Request(Arc<Request>, UnboundedSender<Result<Chunk, Failure>>),
    Tool(Box<ToolJob>, WorkingTool),
    Commit(oneshot::Sender<Branch>),
}

impl SimulatedRun {
    pub fn start(
        owner: Owner,
        id: RunId,
        conversation: &Conversation,
        services: &Arc<Services>,
        journal: &Journal,
    ) -> (Self, Addr<Run<Surroundings>>) {
        let ((sender, actions), session) = (mpsc::channel(), conversation.row.id);
        let (around, own) = (Context::<Surroundings>::new(), Context::<Run<Surroundings>>::new());
        let context = RunContext {
            id,
            tree: conversation.tree.clone(),
            session_id: session,
            reports: around.address().recipient(),
            stopped: around.address().recipient(),
            services: services.clone(),
            llm: around.address().recipient(),
            mcp: Arc::default(),
            stop: CancellationToken::new(),
            span: tracing::Span::none(),
            journal: journal.clone(),
        };
        let address = own.address();
        let run = Self {
            owner,
            session,
            id,
            actor: Task::new(own.into_future(Run::new(context, Surroundings(sender.clone())))),
            surroundings: Task::new(around.into_future(Surroundings(sender))),
            actions,
            request: None,
            tools: Vec::new(),
            commit: None,
            is_backing_off: false,
        };
        (run, address)
    }

    /// What the run has done since the last time.
    pub fn take_actions(&mut self) -> Vec<RunAction> {
        while self.surroundings.is_woken() && self.surroundings.poll().is_pending() {}
        self.actions.try_iter().collect()
    }

    /// Drops the actor in a panic, as its executor would.
    pub fn panic(&mut self) {
        let actor = std::mem::replace(&mut self.actor, Task::new(async {}));
        _ = catch_unwind(AssertUnwindSafe(move || {
            let _actor = actor;
            resume_unwind(Box::new(()))
        }));
        self.tools.clear();
    }

    pub fn is_asking(&self) -> bool {
        self.request.as_ref().is_some_and(|request| !request.chunks.is_closed())
    }

    pub fn is_at_work(&self) -> bool {
        self.is_asking() || !self.tools.is_empty()
    }
}

impl WorkingTool {
    /// A command in the background may go on for ever, unless it is cancelled.
    pub fn must_end(&self) -> bool {
        !self.is_in_background || self.cancel.is_cancelled()
    }
}

/// Stands in for the run's session, its provider and its workspace.
pub struct Surroundings(mpsc::Sender<RunAction>);

impl Actor for Surroundings {
    type Context = Context<Self>;
}

impl Handler<FromRun> for Surroundings {
    type Result = ();

    fn handle(&mut self, FromRun(_, report): FromRun, _: &mut Context<Self>) {
        _ = self.0.send(RunAction::Report(report));
    }
}

impl Handler<Stopped> for Surroundings {
    type Result = ();

    fn handle(&mut self, Stopped(_, guard): Stopped, _: &mut Context<Self>) {
        _ = self.0.send(RunAction::Stopped(guard));
    }
}

impl Handler<Complete> for Surroundings {
    type Result = MessageResult<Complete>;

    /// As with a real provider, the request is sent when its reply is first read.
    fn handle(&mut self, Complete(_, request): Complete, _: &mut Context<Self>) -> Self::Result {
        let (actions, (chunks, reply)) = (self.0.clone(), unbounded());
        let send = async move {
            _ = actions.send(RunAction::Request(request, chunks));
            reply
        };
        MessageResult(send.flatten_stream().boxed())
    }
}

impl RunWorkspace for Surroundings {
    fn run_tool(&self, call: Arc<WorkspaceCall>, _: Arc<RunCommands>, job: ToolJob) -> LocalBoxFuture<'static, ()> {
        let (events, mut happened) = unbounded();
        let tool = WorkingTool {
            is_command: job.tool == "shell",
            is_in_background: false,
            cancel: call.cancel.clone(),
            events,
        };
        _ = self.0.send(RunAction::Tool(Box::new(job), tool));
        async move {
            while let Some(event) = happened.next().await {
                match event {
                    ToolEvent::Progress(progress) => call.progressed(progress),
                    ToolEvent::Ended(output) => return call.finished(*output),
                }
            }
        }
        .boxed_local()
    }

    fn commit(&self, _: Arc<RunContext>, _: Box<Worktree>, _: String) -> LocalBoxFuture<'static, Branch> {
        let (sender, committed) = oneshot::channel();
        _ = self.0.send(RunAction::Commit(sender));
        committed.map(Result::unwrap_or_default).boxed_local()
    }
}
