//! Applying and discarding a child's worktree at a client's wish. The child takes no follow-up meanwhile.

use entity::execution::{self, BranchState};
use entity::metadata::{BranchChanged, Metadata};
use entity::{Initiator, SessionId};
use protocol::{Error, Refusal, ToolOutput};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::Write;

use super::requests::{Awaits, RequestId};
use super::{Parent, ParentEffect, ParentJob, rewinds};
use crate::session::step::Step;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum WorktreeAction {
    Apply,
    Discard,
}

impl Parent {
    pub(super) fn begin_worktree_action(
        &mut self,
        request: RequestId,
        task: &execution::Model,
        action: WorktreeAction,
        step: &mut Step,
    ) {
        let child = task.child_session_id;
        if self.children.get(&child).is_some_and(|slot| slot.running.is_some()) {
            return self.resolve(request, Err(rewinds::still_running()), step);
        }
        if self.are_files_in_use(child) {
            return self.resolve(request, Err(rewinds::files_in_use()), step);
        }
        self.set_awaits(request, Awaits::Worktree(child));
        self.effects.push(ParentEffect::RunJob(match action {
            WorktreeAction::Apply => ParentJob::Apply(request, task.id),
            WorktreeAction::Discard => ParentJob::DiscardWork(request, task.id),
        }));
    }

    /// That of this child, or of any.
    pub(super) fn is_handling_worktree(&self, child: Option<SessionId>) -> bool {
        self.requests
            .values()
            .any(|request| matches!(request.awaits, Awaits::Worktree(own) if child.is_none_or(|child| child == own)))
    }

    pub(super) fn applied(&mut self, request: RequestId, key: &str, mut output: ToolOutput, step: &mut Step) {
        let task = output.applied.as_ref().map(|task| (task.id, task.child_session_id));
        self.conversation.store_changes("", key, &mut output, step);
        if let Some((task, child_session_id)) = task {
            self.tell_of_worktree(
                format!("The user applied the work of task {task} to your files: {}", output.text),
                BranchChanged { child_session_id, state: BranchState::Applied },
                step,
            );
        }
        let result: Value = serde_json::from_str(&output.text).unwrap_or_default();
        let reply = match serde_json::from_value::<Refusal>(result["code"].clone()) {
            _ if !output.is_error => Ok(result),
            Ok(code) => Err(refusal(code, &result)),
            Err(_) => Err(Error::Conflict(output.text)),
        };
        self.resolve(request, reply, step);
    }

    pub(super) fn discarded(
        &mut self,
        request: RequestId,
        task: Result<Box<execution::Model>, Error>,
        step: &mut Step,
    ) {
        if let Ok(task) = &task {
            self.tell_of_worktree(
                format!("The user discarded the worktree and the branch of subagent {}.", task.child_session_id),
                BranchChanged { child_session_id: task.child_session_id, state: BranchState::Discarded },
                step,
            );
            self.set_branch_state((**task).clone(), BranchState::Discarded, step);
        }
        self.resolve(request, task.map(|task| json!({"success": true, "task_id": task.id})), step);
    }

    pub(super) fn set_branch_state(&mut self, mut task: execution::Model, state: BranchState, step: &mut Step) {
        let Some(branch) = &mut task.branch else { return };
        branch.state = state;
        task.is_undone &= state != BranchState::Applied;
        step.writes.push(Write::Work { task: task.id, is_undone: task.is_undone, branch: task.branch.clone() });
        self.announce_execution(&task, false, step);
    }

    fn tell_of_worktree(&mut self, text: String, change: BranchChanged, step: &mut Step) {
        if self.outside_initiator() == Initiator::User {
            self.conversation.enqueue_notice(
                text,
                Metadata { branch_changed: Some(change), ..Metadata::default() },
                step,
            );
        }
    }
}

/// Some clients show only the message, so that names the files too.
fn refusal(code: Refusal, result: &Value) -> Error {
    let error = result["error"].as_str().unwrap_or_default();
    match Vec::<String>::deserialize(&result["files"]) {
        Ok(files) => Error::NotApplied { message: format!("{error} `files`: {}", result["files"]), files },
        Err(_) => code.because(error),
    }
}
