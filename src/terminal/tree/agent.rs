//! What one session of the tree is doing, and what it has spent.

use std::collections::BTreeMap;
use std::time::Duration;

use actors::wire::{EndReason, Event, Execution, Phase, Role, Status, TaskId, WaitReason};
use chrono::{DateTime, Utc};

use crate::text;

const OUTPUT_BYTES: usize = 2_048;

/// What one session's run is in the middle of.
#[derive(Default)]
pub struct Activity {
    /// The reply that is streaming.
    pub text: String,
    pub thinking: bool,
    /// The id and the summary of each call without a result.
    pub calls: Vec<(String, String)>,
    /// It has answered, or no reply was in flight when it was first seen. A parent is then held for its children.
    pub idle: bool,
    pub tokens: Tokens,
    /// The end of what its running command has printed.
    pub output: String,
    /// What its model call waits for.
    pub wait: Option<String>,
}

/// A provider counts a reply's tokens only at its end. Until then they are estimated from its length.
#[derive(Clone, Copy, Default)]
pub struct Tokens {
    pub counted: i64,
    pub streamed_bytes: usize,
}

impl Tokens {
    /// An estimate is marked as one.
    pub fn label(self) -> String {
        let estimate = (self.streamed_bytes / 4) as i64;
        format!("{}{}", if estimate > 0 { "~" } else { "" }, text::tokens(self.counted.saturating_add(estimate)))
    }
}

impl Activity {
    pub fn track(&mut self, event: &Event) {
        match event {
            Event::SessionSnapshot(snapshot) => {
                let text = snapshot.partial.as_ref().map(|partial| partial.content.clone()).unwrap_or_default();
                *self = Activity { idle: text.is_empty(), text, tokens: self.tokens, ..Activity::default() };
            }
            Event::SessionStatus { phase: Phase::Running | Phase::WaitingApproval, .. } => {}
            Event::SessionStatus { .. } | Event::LlmStreamReset(_) => {
                *self = Activity { tokens: self.tokens, ..Activity::default() };
            }
            Event::LlmWait { wait } => {
                self.wait = wait.as_ref().map(|wait| match wait.reason {
                    WaitReason::Slot => "waiting for its turn to call the model".into(),
                    _ => format!("waiting for the provider: {}", wait.detail),
                });
            }
            Event::ThinkingStart {} => self.thinking = true,
            Event::ThinkingEnd {} => self.thinking = false,
            Event::ThinkingDelta { delta } => self.tokens.streamed_bytes += delta.len(),
            Event::ContentDelta { delta } => {
                self.tokens.streamed_bytes += delta.len();
                self.text.push_str(delta);
            }
            Event::ToolCallStart { tool_call_id, tool_name, .. } => {
                self.calls.push((tool_call_id.clone(), tool_name.clone()));
            }
            Event::MessageSaved { message } if message.role == Role::Assistant => {
                let calls = message.tool_calls.iter().map(|call| (call.id.clone(), call.summary.clone())).collect();
                *self =
                    Activity { calls, idle: message.tool_calls.is_empty(), tokens: self.tokens, ..Activity::default() };
            }
            Event::MessageSaved { .. } => self.idle = false,
            Event::ToolCallResult { tool_call_id, .. } => {
                self.calls.retain(|(id, _)| id != tool_call_id);
                self.output.clear();
            }
            // A background command's call has ended, and what it prints is not waited for.
            Event::ToolOutputDelta { tool_call_id, delta } if self.calls.iter().any(|(id, _)| id == tool_call_id) => {
                self.output = text::tail(&format!("{}{delta}", self.output), OUTPUT_BYTES).into();
            }
            Event::RunProgress { usage, .. } | Event::MessageEnd(usage) => {
                self.tokens = Tokens { counted: usage.total_tokens, streamed_bytes: 0 };
            }
            _ => {}
        }
    }
}

/// A child, over all its runs.
#[derive(Default)]
pub struct Child {
    pub activity: Activity,
    pub(super) executions: BTreeMap<TaskId, Execution>,
}

impl Child {
    pub fn latest(&self) -> Option<&Execution> {
        self.executions.values().next_back()
    }

    pub fn is_running(&self) -> bool {
        self.latest().is_none_or(|latest| latest.status == Status::Running)
    }

    pub fn corrections(&self) -> usize {
        self.executions.values().filter(|execution| execution.end_reason == Some(EndReason::Corrected)).count()
    }

    pub fn tokens(&self) -> Tokens {
        let spent = |execution: &Execution| {
            let stored = execution.total_prompt_tokens.saturating_add(execution.total_completion_tokens);
            if execution.status == Status::Running { stored.max(self.activity.tokens.counted) } else { stored }
        };
        Tokens { counted: self.executions.values().map(spent).fold(0, i64::saturating_add), ..self.activity.tokens }
    }

    pub fn elapsed(&self, now: DateTime<Utc>) -> Duration {
        let took = |execution: &Execution| (execution.completed_at.unwrap_or(now) - execution.started_at).to_std().ok();
        self.executions.values().filter_map(took).sum()
    }
}
