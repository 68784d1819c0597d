//! The `check_process` tool.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use protocol::ToolOutput;
use protocol::limits::seconds;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::process::Process;
use super::{Call, Tool, ToolEffect, WorkspaceTool, arguments};

const MAX_WAIT_SECS: f64 = 600.0;
const WAIT_FOR_TEXT_SECS: f64 = 30.0;

pub(super) struct CheckProcess;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    process_id: u64,
    /// How long to wait for its end, at most 600. Default 0, or 30 with `until`.
    wait_seconds: Option<f64>,
    /// Stop waiting once the output has this exact text.
    until: Option<String>,
}

impl Arguments {
    fn until(&self) -> Option<&str> {
        self.until.as_deref().filter(|text| !text.is_empty())
    }

    fn wait(&self) -> Duration {
        let wanted = self.wait_seconds.or(self.until().map(|_| WAIT_FOR_TEXT_SECS));
        seconds(wanted.unwrap_or_default().min(MAX_WAIT_SECS))
    }
}

impl Tool for CheckProcess {
    fn name(&self) -> &'static str {
        "check_process"
    }

    fn description(&self) -> &'static str {
        "Check on a background command, or wait for it. Returns `running`, `exit_code` once it has ended, and the \
         `output` since the last check."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::Reads
    }

    fn is_wait_or_check(&self) -> bool {
        true
    }

    fn summary(&self, arguments: &Value) -> String {
        summary("Check", arguments)
    }
}

impl WorkspaceTool for CheckProcess {
    fn check(&self, arguments: &str) -> Result<(), String> {
        arguments::parse::<Arguments>(arguments).map(drop)
    }

    fn longest_wait(&self, arguments: &str) -> Duration {
        arguments::parse(arguments).as_ref().map(Arguments::wait).unwrap_or_default()
    }

    fn run(&self, call: Call) -> BoxFuture<'static, Result<ToolOutput, String>> {
        run(call).boxed()
    }
}

async fn run(call: Call) -> Result<ToolOutput, String> {
    let arguments: Arguments = arguments::parse(&call.arguments)?;
    let process = call.commands.background(arguments.process_id)?;
    let wait = tokio::time::timeout(arguments.wait(), process.wait(arguments.until()));
    let _ = process.stream_during(call.progress.as_ref(), call.cancel.run_until_cancelled(wait)).await;
    let found = arguments.until().map(|text| process.has_unread(text));
    let mut result = status(&process);
    if let Some(found) = found {
        result["found"] = found.into();
    }
    Ok(ToolOutput { text: result.to_string(), is_error: call.cancel.is_cancelled(), ..ToolOutput::default() })
}

pub(super) fn status(process: &Process) -> Value {
    let mut result = process.take_result();
    result["running"] = result.get("exit_code").is_none().into();
    result
}

pub(super) fn summary(verb: &str, arguments: &Value) -> String {
    let id = &arguments["process_id"];
    super::summary(&format!("{verb} process"), &id.as_u64().map_or(id.clone(), |id| id.to_string().into()))
}
