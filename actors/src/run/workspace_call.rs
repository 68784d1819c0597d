//! Reports one call of a workspace tool to its session, whether it runs here or on an executor.
//!
//! A background command is a call that has its result early and stays open, so a stop waits for it as for any other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use entity::agent::Worktree;
use entity::execution::Branch;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use protocol::{ToolOutput, ToolProgress};
use tokio::sync::SemaphorePermit;
use tokio_util::sync::CancellationToken;
use workspace::tools::ToolEffect;
use workspace::{RunCommands, ToolJob};

use super::{CallNumber, RunContext, RunReport};
use crate::worktrees::{named_task, run_tool};

/// What touches the server's files and processes for a run. The simulation has one that touches neither.
pub(crate) trait RunWorkspace: Unpin + 'static {
    fn run_tool(
        &self,
        call: Arc<WorkspaceCall>,
        commands: Arc<RunCommands>,
        job: ToolJob,
    ) -> LocalBoxFuture<'static, ()>;

    fn commit(&self, run: Arc<RunContext>, worktree: Box<Worktree>, message: String)
    -> LocalBoxFuture<'static, Branch>;
}

pub(crate) struct ThisMachine;

impl RunWorkspace for ThisMachine {
    fn run_tool(
        &self,
        call: Arc<WorkspaceCall>,
        commands: Arc<RunCommands>,
        job: ToolJob,
    ) -> LocalBoxFuture<'static, ()> {
        call.run_here(commands, job).boxed_local()
    }

    fn commit(
        &self,
        run: Arc<RunContext>,
        worktree: Box<Worktree>,
        message: String,
    ) -> LocalBoxFuture<'static, Branch> {
        async move { run.services.runner.git.commit(&worktree, &message).await }.boxed_local()
    }
}

pub(crate) struct WorkspaceCall {
    pub run: Arc<RunContext>,
    pub cancel: CancellationToken,
    index: usize,
    number: CallNumber,
    is_in_background: AtomicBool,
}

impl WorkspaceCall {
    pub fn new(run: Arc<RunContext>, index: usize, number: CallNumber, cancel: CancellationToken) -> Self {
        Self { run, cancel, index, number, is_in_background: AtomicBool::new(false) }
    }

    async fn run_here(self: Arc<Self>, commands: Arc<RunCommands>, job: ToolJob) {
        if named_task(&job).is_some() {
            return self.finished(run_tool(&self.run.services, self.run.session_id, job, self.cancel.clone()).await);
        }
        let _permit = self.cancel.run_until_cancelled(self.wait_to_read(&job)).await;
        let call = self.clone();
        let progress = Box::new(move |progress| call.progressed(progress));
        self.finished(self.run.services.runner.run_in(commands, job, Some(progress), self.cancel.clone()).await);
    }

    /// A read that has had to queue also lets the results before it be stored, so that they cannot pile up.
    async fn wait_to_read(&self, job: &ToolJob) -> Option<SemaphorePermit<'_>> {
        let tool = workspace::tools::find(&job.tool)?;
        if !matches!(tool.effect(), ToolEffect::Reads) || !tool.longest_wait(&job.arguments).is_zero() {
            return None;
        }
        let RunContext { tree, journal, .. } = &*self.run;
        if let Ok(permit) = tree.reads.try_acquire() {
            return Some(permit);
        }
        let permit = tree.reads.acquire().await.ok();
        journal.until_committed().await;
        permit
    }

    pub fn is_in_background(&self) -> bool {
        self.is_in_background.load(Ordering::Relaxed)
    }

    pub fn progressed(&self, progress: ToolProgress) {
        let Self { index, number, .. } = *self;
        match progress {
            // Its place in the reply may be another call's by now.
            _ if self.is_in_background() => {}
            ToolProgress::Printed(text) => self.run.report(RunReport::Printed { index, text }),
            ToolProgress::Backgrounded(result) => {
                self.is_in_background.store(true, Ordering::Relaxed);
                self.run.report(RunReport::Backgrounded { index, number, result });
            }
        }
    }

    pub fn finished(&self, output: ToolOutput) {
        match self.is_in_background() {
            true => self.run.report(RunReport::BackgroundEnded { number: self.number, output: Box::new(output) }),
            false => self.run.finished(self.index, output),
        }
    }
}
