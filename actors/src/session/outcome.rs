//! Progress and outcomes, as a parent is told of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use entity::execution::{self, Branch};
use entity::session::RunState;
use entity::{EndReason, Status, Usage};
use parking_lot::Mutex;
use protocol::text::{first_chars, headline, last_chars, shortened};
use protocol::wire;
use serde_json::{Value, json};
use store::Task;

pub(super) const RESULT_CHARS: usize = 16_000;
const RUNNING_TASK_CHARS: usize = 200;
const RECENT_CHARS: usize = 500;
/// The changed files that a running task's progress lists.
const PROGRESS_FILES: usize = 20;

/// What a run is doing right now. Its session writes it, and the parent reads it without having to ask.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress(Arc<Mutex<ProgressValues>>);

#[derive(Debug, Default)]
struct ProgressValues {
    rounds: u32,
    tool_calls: u32,
    usage: Usage,
    activity: String,
    since: DateTime<Utc>,
    output: String,
    published: Option<wire::SubagentProgress>,
    files_changed: Vec<String>,
    files_left_out: u64,
}

impl Progress {
    pub fn set_counts(&self, run: &RunState) {
        let mut values = self.0.lock();
        (values.rounds, values.tool_calls, values.usage) = (run.rounds, run.tool_calls, run.usage);
    }

    pub fn set_activity(&self, activity: String, now: DateTime<Utc>) {
        let mut values = self.0.lock();
        (values.activity, values.since) = (activity, now);
    }

    pub fn set_published(&self, progress: wire::SubagentProgress) {
        self.0.lock().published = Some(progress);
    }

    /// What the parent's watchers were last told, for one who comes later.
    pub fn published(&self) -> Option<wire::SubagentProgress> {
        self.0.lock().published
    }

    pub fn set_files_changed(&self, task: &Task) {
        let (paths, mut values) = (changed_paths(task), self.0.lock());
        values.files_changed = paths.iter().take(PROGRESS_FILES).map(|path| (*path).clone()).collect();
        values.files_left_out = files_left_out(task, paths.len() - values.files_changed.len());
    }

    pub fn append_output(&self, text: &str) {
        let output = &mut self.0.lock().output;
        output.push_str(last_chars(text, RECENT_CHARS));
        if output.len() > 8 * RECENT_CHARS {
            *output = last_chars(output, RECENT_CHARS).into();
        }
    }

    pub fn replace_output(&self, text: &str) {
        self.0.lock().output = last_chars(text, RECENT_CHARS).into();
    }
}

/// An execution's progress. `progress` is that of its run, while it has one.
pub(super) fn progress_report(row: &execution::Model, progress: Option<&Progress>, now: DateTime<Utc>) -> Value {
    let mut report = json!({
        "task_id": row.id,
        "child_session_id": row.child_session_id,
        "agent_type": row.agent_type,
        "status": row.status,
        "rounds": row.total_rounds,
        "tool_calls": row.total_tool_calls,
        "usage": usage(Usage { prompt_tokens: row.total_prompt_tokens, completion_tokens: row.total_completion_tokens, ..Usage::default() }),
    });
    if let Some(branch) = &row.branch {
        report["branch"] = json!(branch.name);
    }
    if let Some(values) = progress.map(|progress| progress.0.lock()) {
        report["rounds"] = json!(values.rounds);
        report["tool_calls"] = json!(values.tool_calls);
        report["usage"] = usage(values.usage);
        report["activity"] = json!(format!("{}, for {} s", values.activity, (now - values.since).num_seconds().max(0)));
        report["recent_output"] = json!(last_chars(&values.output, RECENT_CHARS));
        report["files_changed"] = json!(values.files_changed);
        if values.files_left_out > 0 {
            report["files_changed_left_out"] = values.files_left_out.into();
        }
    }
    report
}

/// The running children, for a parent that is about to lose the history in which it started them.
pub(super) fn running_children_note<'a>(running: impl Iterator<Item = &'a execution::Model>) -> String {
    let mut running = running.peekable();
    match running.peek() {
        Some(_) => format!("\n\nYour subagents that were still running: {}", briefs(running)),
        None => String::new(),
    }
}

/// Enough of each execution to recognise it by.
pub(super) fn briefs<'a>(rows: impl Iterator<Item = &'a execution::Model>) -> Value {
    let brief = |row: &execution::Model| {
        let task = headline(&row.task_description, RUNNING_TASK_CHARS);
        json!({"task_id": row.id, "child_session_id": row.child_session_id, "agent_type": row.agent_type, "task": task})
    };
    rows.map(brief).collect()
}

/// One outcome, with at most `chars` of its result from character `offset` on. Its other texts are cut in proportion.
pub(super) fn outcome(task: &Task, offset: usize, chars: usize) -> Value {
    let row = &task.row;
    let rest = &result(task)[first_chars(result(task), offset).len()..];
    let shown = first_chars(rest, chars);
    let mut paths = changed_paths(task);
    let (known, mut path_chars) = (paths.len(), 0);
    paths.retain(|path| {
        path_chars += path.chars().count();
        path_chars <= chars / 2
    });
    // The parent wrote the task itself, so its start is enough to recognise it by.
    let (task_chars, error_chars) = (chars / 8, chars / 4);

    let mut outcome = json!({"success": row.status == Status::Completed, "cancelled": row.status == Status::Cancelled});
    extend(&mut outcome, progress_report(row, None, row.started_at));
    extend(
        &mut outcome,
        json!({"task": shortened(&row.task_description, task_chars), "result": shown, "files_changed": paths}),
    );
    if shown.len() < rest.len() {
        extend(&mut outcome, json!({"truncated": true, "next_offset": offset + chars}));
    }
    if let left_out @ 1.. = files_left_out(task, known - paths.len()) {
        outcome["files_changed_left_out"] = left_out.into();
    }
    for (key, text, chars) in [
        ("original_task", &row.original_task, task_chars),
        ("files_changed_incomplete", &row.changes_incomplete, error_chars),
    ] {
        if let Some(text) = text {
            outcome[key] = shortened(text, chars).into();
        }
    }
    if let Some(by) = row.stopped_by {
        outcome["stopped_by"] = json!(by);
    }
    if row.is_undone {
        outcome["undone"] = true.into();
    }
    match &row.branch {
        Some(Branch { diff: Some(diff), .. }) => outcome["diff"] = json!(diff),
        Some(Branch { error: Some(error), .. }) => outcome["branch_error"] = json!(shortened(error, error_chars)),
        _ => {}
    }
    if row.status != Status::Completed {
        outcome["error"] = json!(
            row.error.as_ref().map_or("The task did not complete.".into(), |error| shortened(error, error_chars))
        );
    }
    outcome
}

/// Each once, in the order of its first change.
fn changed_paths(task: &Task) -> Vec<&String> {
    let mut listed = BTreeSet::new();
    task.changes.iter().map(|change| &change.path).filter(|path| listed.insert(*path)).collect()
}

/// Those that were never listed, and `cut` more.
fn files_left_out(task: &Task, cut: usize) -> u64 {
    let never_listed = if task.row.is_undone { 0 } else { task.row.files_left_out.unsigned_abs() };
    never_listed.saturating_add(cut as u64)
}

fn result(task: &Task) -> &str {
    // What a child had written when its parent was stopped is suppressed, even from an explicit check.
    task.row.result.as_deref().filter(|_| task.row.end_reason != Some(EndReason::ParentStopped)).unwrap_or_default()
}

fn usage(usage: Usage) -> Value {
    let wire::Usage { prompt_tokens, completion_tokens, total_tokens, .. } = wire::Usage::of(usage);
    json!({"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens, "total_tokens": total_tokens})
}

pub(super) fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}
