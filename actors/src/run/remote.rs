//! A LOCAL tool call, from finding the executor to its answer. A call that was sent is never sent again.

use std::sync::Arc;
use std::time::Duration;

use protocol::changes::CallKey;
use protocol::limits::seconds;
use protocol::wire::grown::{AnyEvent, GrownEvent, ToolExecuteDetails};
use protocol::wire::{Event, ToolExecute};
use protocol::{ToolOutput, frame};
use tokio::time::{Instant, sleep_until, timeout};

use super::{RunContext, RunReport};
use crate::executors::{Answer, Executor, ExecutorQuery};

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
    let found = timeout(seconds(wait), run.services.executors.find(&wanted, &run.services.hub));
    match run.stop.run_until_cancelled(found).await {
        Some(Ok(executor)) => run.report(RunReport::ExecutorFound { index, executor, was_bound: bound }),
        Some(Err(_)) => {
            let which = if bound.is_some() {
                "The executor that this session is bound to did not connect"
            } else {
                "No executor connected"
            };
            let error = format!(
                "{which} within {wait} s, so the call did not run. The user starts one with `midcourse local`."
            );
            run.finished(index, ToolOutput::failure(error));
        }
        None => {}
    }
}

pub(super) async fn call(run: &RunContext, Remote { index, executor, execute, key, run: name }: Remote) -> ToolOutput {
    if executor.watcher.is_closed() {
        return ToolOutput::failure("The executor disconnected before the call was sent, so it did not run.");
    }
    let send = |event: AnyEvent| executor.watcher.send(frame::encode(&event, Some(run.session_id), name.as_deref()));
    let cancel = AnyEvent::from(Event::ToolCancel { request_id: execute.request_id.clone() });
    let allowed = SLACK + allowed_time(&execute);
    // The clock does not run while the executor's own user is deciding.
    let mut deadline = (!execute.need_approval).then(|| Instant::now() + allowed);
    let mut answers = run.services.executors.expect(&executor, &execute.request_id);
    let mut details = ToolExecuteDetails::from(execute);
    (details.tree_id, details.call_key) = (Some(key.tree), Some(key.call));
    send(GrownEvent::ToolExecute(details).into());

    let mut cancelled = false;
    loop {
        tokio::select! {
            biased;
            answer = answers.next() => match answer {
                Answer::Finished(output) => return output,
                Answer::Decided(Some(approved)) => run.report(RunReport::Decided { index, approved }),
                Answer::Decided(None) => match timeout(DENIAL_FOLLOWS_WITHIN, answers.next()).await {
                    Ok(Answer::Finished(output)) => return output,
                    _ => run.report(RunReport::Decided { index, approved: true }),
                },
            },
            () = executor.watcher.until_closed() => return ToolOutput::outcome_unknown("the executor disconnected during the call"),
            () = run.stop.cancelled(), if !cancelled => {
                cancelled = true;
                send(cancel.clone());
            }
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                if !cancelled {
                    send(cancel);
                }
                return ToolOutput::outcome_unknown(&format!("the executor did not answer within {} s", allowed.as_secs()));
            }
        }
        deadline.get_or_insert_with(|| Instant::now() + allowed);
    }
}

fn allowed_time(execute: &ToolExecute) -> Duration {
    let command = workspace::tools::find(&execute.tool_name).and_then(|tool| tool.effect().command(&execute.arguments));
    command.map_or(FILE_TOOL_TIMEOUT, |command| command.timeout)
}
