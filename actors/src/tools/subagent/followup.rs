//! The `subagent_followup` tool.

use entity::SessionId;
use protocol::{Error, Limits, Refusal};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use workspace::tools::{Tool, ToolEffect, arguments};

use super::{SubagentCall, SubagentTool, checked_task, read_arguments, shown, summarize_result};

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// As spawn_subagent returned it.
    child_session_id: i64,
    /// The correction, the hint, or the next task.
    task: String,
    /// `false` sends a hint: nothing is stopped, and the subagent reads it before its next step.
    interrupt: Option<bool>,
    /// `true` first takes back the file changes of the task, those made by commands too.
    rewind: Option<bool>,
}

/// What a follow-up does to a child that is running.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FollowupMode {
    Hint,
    Correction,
    /// A correction, with the task's changes taken back in between.
    Rewind,
}

pub(super) struct SubagentFollowup;

impl Tool for SubagentFollowup {
    fn name(&self) -> &'static str {
        "subagent_followup"
    }

    fn description(&self) -> &'static str {
        "Sends a subagent a new instruction, on top of its whole history. If it is running, its run is stopped and \
         replaced (a correction), and you get only the new run's report. Returns a new task_id."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::SteersSubagents
    }

    fn summary(&self, arguments: &Value) -> String {
        format!("Follow up subagent #{}: {}", shown(&arguments["child_session_id"]), shown(&arguments["task"]))
    }

    fn result_summary(&self, result: &str) -> Option<String> {
        summarize_result(result, |result| {
            let verb = match (result["hinted"] == true, result["corrected"] == true) {
                (true, _) => "Hinted",
                (_, true) => "Corrected",
                _ => "Followed up",
            };
            Some(format!("{verb} subagent #{}", result["child_session_id"].as_i64()?))
        })
    }
}

impl SubagentTool for SubagentFollowup {
    fn parse(&self, text: &str, limits: &Limits) -> Result<SubagentCall, Error> {
        let Arguments { child_session_id, task, interrupt, rewind } = read_arguments(text)?;
        let mode = match (interrupt.unwrap_or(true), rewind.unwrap_or(false)) {
            (true, false) => FollowupMode::Correction,
            (true, true) => FollowupMode::Rewind,
            (false, false) => FollowupMode::Hint,
            (false, true) => {
                let reason =
                    "A rewind has to stop the run, so it cannot go with `interrupt: false`. Leave one of them out.";
                return Err(Refusal::InvalidArguments.because(reason));
            }
        };
        Ok(SubagentCall::Followup { child: SessionId(child_session_id), task: checked_task(task, limits)?, mode })
    }
}
