//! The calls that run for one connection. Each is answered once, and only when it has ended.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use protocol::ToolOutput;
use protocol::changes::CallKey;
use protocol::wire::grown::{GrownFrame, ToolExecuteDetails};
use protocol::wire::{ClientFrame, ToolExecute};
use serde::Serialize;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use workspace::{Confinement, ToolJob, ToolRunner};

use super::root::Root;
use super::say;
use crate::text;

const LABEL_WIDTH: usize = 160;

pub struct Calls {
    runner: ToolRunner,
    root: Root,
    limit: usize,
    /// By request id.
    running: HashMap<String, CancellationToken>,
    tasks: JoinSet<(String, Reply)>,
}

/// A frame for the server.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Reply {
    Released(ClientFrame),
    Grown(GrownFrame),
}

impl Calls {
    pub fn new(runner: ToolRunner, root: Root, limit: usize) -> Self {
        Self { runner, root, limit, running: HashMap::new(), tasks: JoinSet::new() }
    }

    /// Returns the answer to a call that is refused.
    pub fn start(&mut self, details: ToolExecuteDetails) -> Option<Reply> {
        let ToolExecuteDetails { call, tree_id, call_key, .. } = details;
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
        self.tasks.spawn(async move {
            let started = Instant::now();
            let output =
                AssertUnwindSafe(runner.run(job, cancel.clone())).catch_unwind().await.unwrap_or_else(|_| ToolOutput {
                    text: "The tool crashed: outcome unknown.".into(),
                    is_error: true,
                    ..ToolOutput::default()
                });
            let outcome = if cancel.is_cancelled() { "stopped".into() } else { outcome(&output) };
            say(&format!("{label} → {outcome}, {:.1}s", started.elapsed().as_secs_f64()));
            (request_id.clone(), reply(request_id, output, tree_id.is_some()))
        });
        None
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

    /// Waits for a call to end. Dropping the future loses nothing.
    pub async fn next_answer(&mut self) -> Reply {
        let Some(Ok((request_id, reply))) = self.tasks.join_next().await else {
            return std::future::pending().await;
        };
        self.running.remove(&request_id);
        reply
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
