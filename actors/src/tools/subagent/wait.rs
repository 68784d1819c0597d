//! The `wait_subagents` tool.

use protocol::limits::seconds;
use protocol::{Error, Limits, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use workspace::tools::{Tool, ToolEffect, arguments};

use super::{SubagentCall, SubagentTool, read_arguments, summarize_result};

const DEFAULT_WAIT_SECONDS: f64 = 1_800.0;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Until {
    #[default]
    All,
    Any,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// 1800 by default.
    timeout_seconds: Option<f64>,
    /// Whether to wait for all running subagents (the default) or only for the first to finish.
    until: Option<Until>,
}

pub(super) struct WaitSubagents;

impl Tool for WaitSubagents {
    fn name(&self) -> &'static str {
        "wait_subagents"
    }

    fn description(&self) -> &'static str {
        "Waits for running subagents, and returns the outcomes that you have not yet received, with the progress of \
         any still running. A message from the user ends the wait early."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::SteersSubagents
    }

    fn is_wait_or_check(&self) -> bool {
        true
    }

    fn summary(&self, _: &Value) -> String {
        "Wait for subagents".into()
    }

    fn result_summary(&self, result: &str) -> Option<String> {
        summarize_result(result, |result| {
            let running = result["background_subagents"].as_array()?.len();
            Some(format!("{} finished, {running} running", result["completed"]))
        })
    }
}

impl SubagentTool for WaitSubagents {
    fn parse(&self, text: &str, _: &Limits) -> Result<SubagentCall, Error> {
        let Arguments { timeout_seconds, until } = read_arguments(text)?;
        match timeout_seconds.unwrap_or(DEFAULT_WAIT_SECONDS) {
            ..0.0 => Err(Refusal::InvalidArguments.because("`timeout_seconds` is negative.")),
            timeout => Ok(SubagentCall::Wait { timeout: seconds(timeout), until: until.unwrap_or_default() }),
        }
    }
}
