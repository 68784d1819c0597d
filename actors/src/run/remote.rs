//! A LOCAL tool call, from finding the executor to its answer. A call that was sent is never sent again.

use std::sync::Arc;
use std::time::Duration;

use protocol::changes::CallKey;
use protocol::limits::seconds;
use protocol::wire::grown::{AnyEvent, GrownEvent, ToolExecuteDetails};
use protocol::wire::{Event, ToolExecute};
use protocol::{FailureCode, ToolOutput, frame};
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::workspace_call::WorkspaceCall;
use super::{RunContext, RunReport};
use crate::executors::{Answer, Executor, ExecutorQuery};
use crate::tools::permission::{self, DeniedBy};

const FILE_TOOL_TIMEOUT: Duration = Duration::from_secs(60);
/// Lets the executor's own report of a timeout arrive first.
const SLACK: Duration = Duration::from_secs(3);
/// A `tool_approval` that does not say which way the user decided was a denial if an error comes this soon.
const DENIAL_FOLLOWS_WITHIN: Duration = Duration::from_millis(200);

pub(crate) struct Remote {
    pub index: usize,
    pub executor: Executor,
    pub execute: ToolExecute,
    pub key: CallKey,
    pub run: Option<Arc<str>>,
}

pub(super) async fn locate(run: Arc<RunContext>, index: usize, workspace: String, bound: Option<String>) {
    let wait = run.services.limits.executor_wait_secs;
    let wanted =
        ExecutorQuery { user: run.tree.user, root: run.tree.root, workspace: &workspace, bound: bound.as_deref() };
    if run.services.executors.choose(&wanted, &run.services.hub).is_none() {
        run.report(RunReport::AwaitingExecutor { index, is_bound: bound.is_some() });
    }
    let found = timeout(seconds(wait), run.services.executors.find(&wanted, &run.services.hub));
    match run.stop.run_until_cancelled(found).await {
        Some(Ok(executor)) => run.report(RunReport::ExecutorFound { index, executor, was_bound: bound }),
        Some(Err(_)) => {
            let (which, place) = match bound {
                Some(_) => (
                    "The executor that this session is bound to did not connect",
                    ", on the same machine and in the same folder as before",
                ),
                None => ("No executor connected", ""),
            };
            let error = format!(
                "{which} within {wait} s, so the call did not run. The user starts one with `midcourse local`{place}."
            );
            run.finished(index, ToolOutput::failure_with_code(FailureCode::NoExecutor, error));
        }
        None => {}
    }
}

pub(super) async fn call(
    call: &WorkspaceCall,
    Remote { index, executor, execute, key, run: name }: Remote,
) -> ToolOutput {
    let run = &call.run;
    if executor.watcher.is_closed() {
        return ToolOutput::failure("The executor disconnected before the call was sent, so it did not run.");
    }
    let may_be_ignored = run.session_id != run.tree.root && executor.may_ignore_children();
    let goes_under_parent = may_be_ignored && run.services.hub.is_subscribed(&executor.watcher, run.tree.root);
    // Such a terminal also ignores a frame that names a run other than the parent's.
    let (session, name) = if goes_under_parent { (run.tree.root, None) } else { (run.session_id, name) };
    let send = |event: AnyEvent| executor.watcher.send(frame::encode(&event, Some(session), name.as_deref()));
    let cancel = AnyEvent::from(Event::ToolCancel { request_id: execute.request_id.clone() });
    let allowed = SLACK + allowed_time(&execute);
    // The clock does not run while the executor's own user is deciding.
    let mut deadline = (!execute.need_approval).then(|| Instant::now() + allowed);
    // One that watches another session may never have shown the question.
    let mut may_be_unseen = may_be_ignored && !goes_under_parent && execute.need_approval;
    let wait = run.services.limits.executor_wait_secs;
    if may_be_unseen {
        deadline = Some(Instant::now() + seconds(wait));
    }
    let mut answers = run.services.executors.expect(&executor, &execute.request_id);
    let mut details = ToolExecuteDetails::from(execute);
    (details.tree_id, details.call_key) = (Some(key.tree), Some(key.call));
    send(GrownEvent::ToolExecute(details).into());

    let (mut cancelled, mut is_denied) = (false, false);
    loop {
        tokio::select! {
            biased;
            answer = answers.next() => match answer {
                Answer::Finished(output) if is_denied && output.is_error => return denied_in_terminal(&output),
                Answer::Finished(output) => return output,
                Answer::Decided(Some(approved)) => {
                    is_denied = !approved;
                    run.report(RunReport::Decided { index, approved });
                }
                Answer::Progressed(progress) => call.progressed(progress),
                Answer::Decided(None) => match timeout(DENIAL_FOLLOWS_WITHIN, answers.next()).await {
                    Ok(Answer::Finished(output)) => return output,
                    next => {
                        run.report(RunReport::Decided { index, approved: true });
                        if let Ok(Answer::Progressed(progress)) = next {
                            call.progressed(progress);
                        }
                    }
                },
            },
            () = executor.watcher.until_closed() => return ToolOutput::outcome_unknown("the executor disconnected during the call"),
            () = call.cancel.cancelled(), if !cancelled => {
                cancelled = true;
                send(cancel.clone());
            }
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                if !cancelled {
                    send(cancel);
                }
                if may_be_unseen {
                    return ToolOutput::outcome_unknown(&format!(
                        "the terminal that is the executor does not watch this session, and gave no answer within \
                         {wait} s (executor_wait_secs)"
                    ));
                }
                return ToolOutput::outcome_unknown(&format!("the executor did not answer within {} s", allowed.as_secs()));
            }
        }
        if !cancelled && std::mem::take(&mut may_be_unseen) {
            deadline = None;
        }
        match call.is_in_background() && !cancelled {
            true => deadline = None,
            false => _ = deadline.get_or_insert_with(|| Instant::now() + allowed),
        }
    }
}

fn denied_in_terminal(failure: &ToolOutput) -> ToolOutput {
    let failure: Value = serde_json::from_str(&failure.text).unwrap_or_default();
    permission::denial(DeniedBy::User, failure["error"].as_str().map(Into::into))
}

fn allowed_time(execute: &ToolExecute) -> Duration {
    let Some(tool) = workspace::tools::find(&execute.tool_name) else { return FILE_TOOL_TIMEOUT };
    let command = tool.effect().command(&execute.arguments);
    command.map_or(FILE_TOOL_TIMEOUT + tool.longest_wait(&execute.arguments), |command| command.timeout)
}
