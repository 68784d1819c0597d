//! The calls that run for one connection. Each is answered once, and only when it has ended.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use actors::wire::{ClientFrame, ToolExecute};
use actors::{Confinement, Job, Output, Toolbox};
use futures::FutureExt;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::root::Root;
use super::say;
use crate::text;

const LABEL_WIDTH: usize = 160;

pub struct Calls {
    toolbox: Toolbox,
    root: Root,
    limit: usize,
    /// By request id.
    running: HashMap<String, CancellationToken>,
    tasks: JoinSet<(String, Output)>,
}

impl Calls {
    pub fn new(toolbox: Toolbox, root: Root, limit: usize) -> Self {
        Self { toolbox, root, limit, running: HashMap::new(), tasks: JoinSet::new() }
    }

    /// Returns the answer to a call that is refused.
    pub fn start(&mut self, call: ToolExecute) -> Option<ClientFrame> {
        if self.running.contains_key(&call.request_id) {
            return None;
        }
        let (request_id, label) = (call.request_id.clone(), label(&call));
        let job = match self.admit(call) {
            Ok(job) => job,
            Err(error) => {
                say(&format!("{label} → refused: {error}"));
                return Some(ClientFrame::ToolError { request_id, error });
            }
        };
        let (toolbox, cancel) = (self.toolbox.clone(), CancellationToken::new());
        self.running.insert(request_id.clone(), cancel.clone());
        self.tasks.spawn(async move {
            let started = Instant::now();
            let output = AssertUnwindSafe(toolbox.run(job, cancel.clone())).catch_unwind().await.unwrap_or_else(|_| {
                Output { text: "The tool crashed: outcome unknown.".into(), is_error: true, ..Output::default() }
            });
            let outcome = if cancel.is_cancelled() { "stopped".into() } else { outcome(&output) };
            say(&format!("{label} → {outcome}, {:.1}s", started.elapsed().as_secs_f64()));
            (request_id, output)
        });
        None
    }

    fn admit(&self, call: ToolExecute) -> Result<Job, String> {
        if call.need_approval {
            return Err("This executor runs only calls that are already approved.".into());
        }
        if self.running.len() >= self.limit {
            return Err(format!("This executor is at its limit of {} calls (--max-calls). Try again.", self.limit));
        }
        Ok(Job {
            workspace: self.root.workspace(&call.workspace)?,
            tool: call.tool_name,
            arguments: call.arguments,
            confinement: Confinement::Unconfined,
            seen: Arc::new(call.seen),
        })
    }

    pub fn cancel(&self, request_id: &str) {
        if let Some(cancel) = self.running.get(request_id) {
            cancel.cancel();
        }
    }

    /// Waits for a call to end. Dropping the future loses nothing.
    pub async fn next_answer(&mut self) -> ClientFrame {
        let Some(Ok((request_id, output))) = self.tasks.join_next().await else {
            return std::future::pending().await;
        };
        self.running.remove(&request_id);
        if output.is_error {
            return ClientFrame::ToolError { request_id, error: output.text };
        }
        ClientFrame::ToolResult { request_id, result: output.text, file_changes: output.changes, seen: output.seen }
    }

    /// Returns once nothing of any call is still working.
    pub async fn end_all(self) {
        for cancel in self.running.values() {
            cancel.cancel();
        }
        self.tasks.join_all().await;
    }
}

/// The tool, and the argument that says most about the call.
fn label(call: &ToolExecute) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let subject = ["command", "pattern", "path"].iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
    text::clip(&text::visible(&format!("{}: {subject}", call.tool_name)).replace('\n', " ⏎ "), LABEL_WIDTH)
}

fn outcome(output: &Output) -> String {
    let result: Value = serde_json::from_str(&output.text).unwrap_or_default();
    match result["exit_code"].as_i64() {
        Some(code) => format!("exit {code}"),
        None if output.is_error => format!("failed: {}", text::clip(&text::one_line(&output.text), LABEL_WIDTH)),
        None => "done".into(),
    }
}
