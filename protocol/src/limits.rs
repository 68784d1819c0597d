//! The limits that the runtime enforces, each a setting of the same name.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Passing a limit gives a quick refusal that names it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// How long a stop waits for its acknowledgement.
    pub grace_secs: f64,
    /// The silence that fails a model call.
    pub model_idle_secs: f64,
    /// How long a busy provider is waited for while no call gets through.
    pub model_patience_secs: f64,
    /// How long one model call may take, however lively.
    pub model_call_secs: f64,
    /// How long a LOCAL call waits for an executor to connect.
    pub executor_wait_secs: f64,
    /// In a cluster, how long a node that has gone silent keeps its trees.
    pub lease_secs: f64,
    /// How long an MCP server may take to start and to list its tools.
    pub mcp_start_secs: f64,
    /// How long an MCP tool may take.
    pub mcp_call_secs: f64,
    /// MCP tools per session.
    pub max_mcp_tools: usize,
    /// Running children per parent.
    pub max_subagents: usize,
    /// Model calls per run.
    pub max_rounds: u32,
    /// Model calls in flight. More wait their turn, fairly among users.
    pub max_model_calls: usize,
    /// The size of a user's message or a task.
    pub max_message_bytes: usize,
    /// The size of a client's frame or request body, which the server in front of the runtime enforces.
    pub max_frame_bytes: usize,
    /// The size of a model's reply.
    pub max_reply_bytes: usize,
    /// Tool calls in one reply.
    pub max_tool_calls: usize,
    /// Messages that wait for a busy parent.
    pub max_inbox: usize,
    /// Outcomes that wait for their parent. No child starts past it.
    pub max_pending_outcomes: usize,
    /// Requests, such as waits, that one parent has not yet answered.
    pub max_open_requests: usize,
    /// What a connection may fall behind by before it is dropped.
    pub max_backlog_bytes: usize,
    /// How long the contents of changed files are kept for an undo.
    pub undo_days: f64,
    /// The largest file whose changes can be undone.
    pub max_undo_file_bytes: u64,
    /// The size of one sandbox's `/tmp`, `/dev/shm` and home together, which lie in memory.
    pub max_sandbox_bytes: u64,
    /// With less room on the data's disk, the commands that write there are ended.
    pub min_free_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            grace_secs: 30.0,
            model_idle_secs: 300.0,
            model_patience_secs: 900.0,
            model_call_secs: 7_200.0,
            executor_wait_secs: 60.0,
            lease_secs: 10.0,
            mcp_start_secs: 30.0,
            mcp_call_secs: 600.0,
            // With the built-in tools, within the 128 that OpenAI takes.
            max_mcp_tools: 112,
            max_subagents: 16,
            max_rounds: 200,
            max_model_calls: 1024,
            max_message_bytes: 1 << 20,
            max_frame_bytes: 8 << 20,
            max_reply_bytes: 64 << 20,
            max_tool_calls: 1024,
            max_inbox: 256,
            max_pending_outcomes: 16_384,
            max_open_requests: 1024,
            max_backlog_bytes: 8 << 20,
            undo_days: 30.0,
            max_undo_file_bytes: 64 << 20,
            max_sandbox_bytes: 4 << 30,
            min_free_bytes: 256 << 20,
        }
    }
}

/// A duration from outside input: never negative, and short enough to add to any clock.
pub fn seconds(seconds: f64) -> Duration {
    const YEAR: f64 = 365.0 * 86_400.0;
    Duration::try_from_secs_f64(seconds.min(YEAR)).unwrap_or_default()
}
