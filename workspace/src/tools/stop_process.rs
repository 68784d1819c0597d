//! The `stop_process` tool.

use futures::FutureExt;
use futures::future::BoxFuture;
use protocol::ToolOutput;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::check_process::{status, summary};
use super::{Call, Tool, ToolEffect, WorkspaceTool, arguments};

pub(super) struct StopProcess;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    process_id: u64,
}

impl Tool for StopProcess {
    fn name(&self) -> &'static str {
        "stop_process"
    }

    fn description(&self) -> &'static str {
        "End a background command and all its processes. Returns its last `output`."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::StopsCommand
    }

    fn summary(&self, arguments: &Value) -> String {
        summary("Stop", arguments)
    }
}

impl WorkspaceTool for StopProcess {
    fn check(&self, arguments: &str) -> Result<(), String> {
        arguments::parse::<Arguments>(arguments).map(drop)
    }

    fn run(&self, call: Call) -> BoxFuture<'static, Result<ToolOutput, String>> {
        run(call).boxed()
    }
}

async fn run(call: Call) -> Result<ToolOutput, String> {
    let Arguments { process_id } = arguments::parse(&call.arguments)?;
    let process = call.commands.background(process_id)?;
    process.stop.cancel();
    process.wait(None).await;
    Ok(ToolOutput { text: status(&process).to_string(), ..ToolOutput::default() })
}
