//! The calls that run for one connection. Each is answered once, when it has ended, and tells its progress before.

use std::collections::{HashMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use protocol::ToolOutput;
use protocol::changes::CallKey;
use protocol::wire::grown::{GrownFrame, ToolExecuteDetails};
use protocol::wire::{ClientFrame, SessionId, ToolExecute};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use workspace::{Confinement, ProgressSink, RunCommands, ToolJob, ToolRunner};

use super::root::Root;
use super::say;
use crate::text;

const LABEL_WIDTH: usize = 160;
/// Past it, the oldest runs with no open call are forgotten, and with them how their background commands ended.
const MAX_RUNS: usize = 1_024;

pub struct Calls {
    runner: ToolRunner,
    root: Root,
    limit: usize,
    /// By request id.
    running: HashMap<String, CancellationToken>,
    tasks: JoinSet<(String, Reply)>,
    /// Oldest first.
    runs: VecDeque<(RunName, Arc<RunCommands>)>,
    /// A call reports ten times a second at most, and the connection is given up when the server stops reading.
    progress: (mpsc::UnboundedSender<Reply>, mpsc::UnboundedReceiver<Reply>),
}

type RunName = (Option<SessionId>, Option<String>);

/// A frame for the server.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Reply {
    Released(ClientFrame),
    Grown(GrownFrame),
}

impl Calls {
    pub fn new(runner: ToolRunner, root: Root, limit: usize) -> Self {
        let (running, tasks, runs) = Default::default();
        Self { runner, root, limit, running, tasks, runs, progress: mpsc::unbounded_channel() }
    }

    /// Returns the answer to a call that is refused.
    pub fn start(&mut self, session: Option<SessionId>, details: ToolExecuteDetails) -> Option<Reply> {
        let ToolExecuteDetails { call, tree_id, call_key, execution_id, .. } = details;
        if self.running.contains_key(&call.request_id) {
            return None;
        }
        let (request_id, label) = (call.request_id.clone(), label(&call));
        let key = tree_id.map(|tree| CallKey { tree, call: call_key.unwrap_or_default() });
        let job = match self.admit(call, key.unwrap_or_default()) {
            Ok(job) => job,
            Err(error) => {
                say(&format!("{label} → refused: {error}"));
                return Some(Reply::Released(ClientFrame::ToolError { request_id, error }));
            }
        };
        let (runner, cancel) = (self.runner.clone(), CancellationToken::new());
        self.running.insert(request_id.clone(), cancel.clone());
        let commands = self.commands_of((session, execution_id));
        let progress = tree_id.map(|_| self.progress_of(request_id.clone()));
        self.tasks.spawn(async move {
            let started = Instant::now();
            let running = AssertUnwindSafe(runner.run_in(commands, job, progress, cancel.clone())).catch_unwind();
            let output = running.await.unwrap_or_else(|_| ToolOutput::outcome_unknown("the tool crashed"));
            let outcome = if cancel.is_cancelled() { "stopped".into() } else { outcome(&output) };
            say(&format!("{label} → {outcome}, {:.1}s", started.elapsed().as_secs_f64()));
            (request_id.clone(), reply(request_id, output, tree_id.is_some()))
        });
        None
    }

    fn commands_of(&mut self, run: RunName) -> Arc<RunCommands> {
        if let Some((_, commands)) = self.runs.iter().rfind(|(name, _)| *name == run) {
            return commands.clone();
        }
        if self.runs.len() >= MAX_RUNS
            && let Some(idle) = self.runs.iter().position(|(_, commands)| Arc::strong_count(commands) == 1)
        {
            self.runs.remove(idle);
        }
        let commands = Arc::<RunCommands>::default();
        self.runs.push_back((run, commands.clone()));
        commands
    }

    fn progress_of(&self, request_id: String) -> ProgressSink {
        let sender = self.progress.0.clone();
        Box::new(move |progress| {
            let _ = sender.send(Reply::Grown(GrownFrame::ToolProgress { request_id: request_id.clone(), progress }));
        })
    }

    fn admit(&self, call: ToolExecute, key: CallKey) -> Result<ToolJob, String> {
        if call.need_approval {
            return Err("This executor runs only calls that are already approved.".into());
        }
        if self.running.len() >= self.limit {
            return Err(format!("This executor is at its limit of {} calls (--max-calls). Try again.", self.limit));
        }
        Ok(ToolJob {
            workspace: self.root.workspace(&call.workspace)?,
            tool: call.tool_name,
            arguments: call.arguments,
            confinement: Confinement::Unconfined,
            seen: Arc::new(call.seen),
            worktree: None,
            key,
        })
    }

    pub fn cancel(&self, request_id: &str) {
        if let Some(cancel) = self.running.get(request_id) {
            cancel.cancel();
        }
    }

    /// Waits for a call's progress or its end. Dropping the future loses nothing.
    pub async fn next_answer(&mut self) -> Reply {
        tokio::select! {
            // A call's progress goes before its end.
            biased;
            Some(reply) = self.progress.1.recv() => reply,
            Some(Ok((request_id, reply))) = self.tasks.join_next() => {
                self.running.remove(&request_id);
                reply
            }
        }
    }

    /// Returns once nothing of any call is still working.
    pub async fn end_all(self) {
        for cancel in self.running.values() {
            cancel.cancel();
        }
        self.tasks.join_all().await;
    }
}

/// A server of release 0.1.0 takes no whole output.
fn reply(request_id: String, output: ToolOutput, takes_whole: bool) -> Reply {
    match output {
        output if takes_whole => Reply::Grown(GrownFrame::ToolOutput { request_id, output: serde_json::json!(output) }),
        ToolOutput { is_error: true, text: error, .. } => Reply::Released(ClientFrame::ToolError { request_id, error }),
        ToolOutput { text: result, changes: file_changes, seen, .. } => {
            Reply::Released(ClientFrame::ToolResult { request_id, result, file_changes, seen })
        }
    }
}

/// The tool, and the argument that says most about the call.
fn label(call: &ToolExecute) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let subject = ["command", "pattern", "path"].iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
    text::clip(&text::visible(&format!("{}: {subject}", call.tool_name)).replace('\n', " ⏎ "), LABEL_WIDTH)
}

fn outcome(output: &ToolOutput) -> String {
    let result: Value = serde_json::from_str(&output.text).unwrap_or_default();
    match result["exit_code"].as_i64() {
        Some(code) => format!("exit {code}"),
        None if output.is_error => format!("failed: {}", text::clip(&text::one_line(&output.text), LABEL_WIDTH)),
        None => "done".into(),
    }
}
