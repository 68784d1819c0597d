//! What a session and its run send each other.

use std::sync::Arc;

use entity::Usage;
use entity::agent::{McpTool, Worktree};
use entity::execution::Branch;
use llm::{Chunk, Failure, Request};
use protocol::ToolOutput;
use protocol::wire::{ModelWait, Retry};
use serde_json::{Map, Value};
use workspace::ToolJob;

use super::Remote;
use crate::executors::Executor;
use crate::journal::{CommitSignal, TransactionGuard};

/// Tells a session's runs apart. What an earlier one reports is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RunId(pub u64);

/// Tells a run's calls apart, across its replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CallNumber(pub u64);

/// `index` is a call's place in its reply.
pub(crate) enum RunOrder {
    CallModel(Arc<Request>),
    CallTool {
        index: usize,
        job: ToolJob,
    },
    /// Finds the executor for a LOCAL call.
    FindExecutor {
        index: usize,
        workspace: String,
        bound: Option<String>,
    },
    CallExecutor(Box<Remote>),
    CallMcpTool {
        index: usize,
        tool: Arc<McpTool>,
        arguments: Box<Map<String, Value>>,
    },
    /// Each answers with `BackgroundEnded`.
    EndBackgroundCommands,
    /// Commits what the run leaves in its worktree, with this message. A stop does not end it.
    CommitWorktree(Box<Worktree>, String),
}

/// An order. A model call comes ahead of its commit, so that its request is ready to go on the signal.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Execute(pub RunOrder, pub Option<CommitSignal>);

/// Ends the run's model call and tools. A correction's comes before any commit, with a guard: if it can be acknowledged
/// at once, the whole correction fits one transaction.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Stop(pub Option<TransactionGuard>);

/// The answer to `Stop`: the model connection is closed, and every tool has ended.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct Stopped(pub RunId, pub Option<TransactionGuard>);

/// Anything else that a run tells its session.
#[derive(actix::Message)]
#[rtype(result = "()")]
pub(crate) struct FromRun(pub RunId, pub RunReport);

pub(crate) enum RunReport {
    Chunk(Chunk),
    Retry(Retry),
    /// The model call has begun to wait, or has gone on.
    Wait(Option<ModelWait>),
    /// The tokens of an attempt that failed.
    Spent(Usage),
    /// The model call has failed, and the same request would fail again.
    Failed(Failure),
    /// No executor that could take the call is connected yet.
    AwaitingExecutor {
        index: usize,
        is_bound: bool,
    },
    ExecutorFound {
        index: usize,
        executor: Executor,
        was_bound: Option<String>,
    },
    /// The executor's own user has decided on an approval.
    Decided {
        index: usize,
        approved: bool,
    },
    Finished {
        index: usize,
        output: Box<ToolOutput>,
    },
    Printed {
        index: usize,
        text: String,
    },
    /// The call has its result, and its command goes on.
    Backgrounded {
        index: usize,
        number: CallNumber,
        result: String,
    },
    /// `output` has what the command changed.
    BackgroundEnded {
        number: CallNumber,
        output: Box<ToolOutput>,
    },
    Committed(Branch),
    Died,
}
