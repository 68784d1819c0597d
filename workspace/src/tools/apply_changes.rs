//! The `apply_changes` tool.

use entity::TaskId;
use futures::FutureExt;
use futures::future::BoxFuture;
use protocol::changes::NotRewoundReason;
use protocol::{Refusal, ToolOutput};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Tool, ToolEffect, WorkspaceTool, arguments, off_thread};
use crate::changes::Applied;

/// In the result. The rest are counted.
const MAX_NAMED_FILES: usize = 100;

pub(super) struct ApplyChanges;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    task_id: i64,
}

impl Tool for ApplyChanges {
    fn name(&self) -> &'static str {
        "apply_changes"
    }

    fn description(&self) -> &'static str {
        "Merge the work of a finished subagent that has a worktree into your files, beside uncommitted work. Commits \
         nothing. On a conflict nothing changes."
    }

    fn parameters(&self) -> Value {
        arguments::schema::<Arguments>()
    }

    fn effect(&self) -> ToolEffect {
        ToolEffect::Writes
    }

    fn summary(&self, arguments: &Value) -> String {
        arguments["task_id"]
            .as_i64()
            .map_or("Apply a task's work".into(), |task| format!("Apply the work of task {task}"))
    }
}

impl WorkspaceTool for ApplyChanges {
    fn check(&self, arguments: &str) -> Result<(), String> {
        arguments::parse::<Arguments>(arguments).map(drop)
    }

    fn task(&self, arguments: &str) -> Option<TaskId> {
        arguments::parse::<Arguments>(arguments).ok().map(|arguments| TaskId(arguments.task_id))
    }

    fn run(&self, call: Call) -> BoxFuture<'static, Result<ToolOutput, String>> {
        run(call).boxed()
    }
}

async fn run(call: Call) -> Result<ToolOutput, String> {
    let refused = |cause: String| {
        let reason = format!("Nothing was applied: {}.", cause.trim_end_matches('.'));
        Refusal::InvalidArguments.because(reason).to_tool_result().to_string()
    };
    let worktree = call.task_worktree.as_deref().ok_or_else(|| refused("the task has no worktree".into()))?;
    let work = call.git.unpack(worktree, &call.cancel).await.map_err(refused)?;
    let left_behind = call.git.check_committed(worktree).await.err();
    call.proceed()?;
    let (recorder, tip) = (call.recorder.clone(), work.tip.clone());
    let Applied { changed, refused: left } =
        off_thread(move || recorder.apply(&work).map_err(|error| format!("Applying failed: {error}"))).await?;

    if let Some(first) = left.first() {
        let is_conflict = |reason| matches!(reason, NotRewoundReason::ChangedSince | NotRewoundReason::PathBlocked);
        let outcome = if changed.is_empty() { "Nothing was applied" } else { "Only the other files were applied" };
        let branch = &worktree.branch;
        let error = match left.iter().find(|file| !is_conflict(file.reason)) {
            Some(file) => format!("{outcome}, because of {}. {} The work is on {branch}.", file.path, file.message),
            None => format!(
                "{outcome}: your changes conflict with the subagent's in {} and any other `files`. See its changes with \
                 `git diff {} {branch}`, and make them yourself.",
                first.path, worktree.base
            ),
        };
        let result = Refusal::Conflict.because(error).to_tool_result();
        return Err(with_files(result, "files", left.into_iter().map(|file| file.path).collect()).to_string());
    }
    call.git.note_applied(worktree, &tip).await;
    let mut result = with_files(json!({"success": true}), "files_changed", changed);
    if let Some(cause) = left_behind {
        let folder = worktree.folder.display();
        result["warning"] =
            format!("Only what is on the branch was applied, and {folder} may hold more: {cause}").into();
    }
    Ok(ToolOutput { text: result.to_string(), ..ToolOutput::default() })
}

fn with_files(mut result: Value, key: &str, mut paths: Vec<String>) -> Value {
    let left_out = paths.len().saturating_sub(MAX_NAMED_FILES);
    paths.truncate(MAX_NAMED_FILES);
    result[key] = paths.into();
    if left_out > 0 {
        result["files_left_out"] = left_out.into();
    }
    result
}
