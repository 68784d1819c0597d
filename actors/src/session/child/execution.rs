//! The stored record of a child's run: opening it, keeping its counts, and closing it.

use entity::execution::{self, Branch};
use entity::file_change::References;
use entity::metadata::Metadata;
use entity::session::RunState;
use entity::{DeliveryStatus, EndReason, Initiator, InvocationType, Role, Status, message};
use store::{Task, Write};

use super::{Child, ChildReport, Followup, RunningTask, State};
use crate::journal::Effect;
use crate::session::conversation::{CORRECTED, RunEnd};
use crate::session::step::Step;

impl Child {
    /// The new execution carries on the task of a `corrected` one, with its changes.
    pub(super) fn start(&mut self, followup: Followup, corrected: Option<Task>, step: &mut Step) -> State {
        step.effects.push(Effect::Follow(self.id()));
        let conversation = &mut self.conversation;
        conversation.begin(None, step);
        conversation.place_inbox(step);
        let metadata = Some(Metadata { author: Some(followup.by), ..Metadata::default() });
        let message = message::Model { metadata, ..conversation.message(Role::User, followup.task.clone(), step) };
        let (earlier, changes) = corrected.map_or((None, Vec::new()), |task| (Some(task.row), task.changes));
        let worktree = conversation.restrictions.worktree.as_ref();
        let row = execution::Model {
            id: conversation.tree.ids.task(),
            user_id: conversation.tree.user,
            parent_session_id: conversation.tree.root,
            child_session_id: conversation.row.id,
            agent_type: Some(conversation.agent_type.clone()),
            invocation_type: followup.invocation,
            parent_tool_call_id: followup.call_id.clone(),
            task_description: followup.task.clone(),
            status: Status::Running,
            end_reason: None,
            delivery_status: DeliveryStatus::Pending,
            result: None,
            error: None,
            file_changes: References(changes.iter().map(|change| change.id).collect()),
            branch: worktree.map(|worktree| Branch { name: worktree.branch.clone(), ..Branch::default() }),
            started_at: step.now,
            completed_at: None,
            execution_start_message_id: Some(message.id),
            final_message_id: None,
            total_rounds: 0,
            total_tool_calls: 0,
            total_prompt_tokens: 0,
            total_completion_tokens: 0,
            total_cached_tokens: 0,
            total_cost_nanos: 0,
            started_by: Some(followup.by),
            stopped_by: None,
            first_task_id: earlier.as_ref().map(execution::Model::first_task),
            files_left_out: earlier.as_ref().filter(|row| !row.is_undone).map_or(0, |row| row.files_left_out),
            changes_incomplete: earlier.as_ref().and_then(|row| row.changes_incomplete.clone()),
            original_task: earlier.map(|row| row.original_task.unwrap_or(row.task_description)),
            is_undone: false,
            error_details: None,
        };
        conversation.first_task = Some(row.first_task());
        conversation.append(message, &[], step);
        step.writes.push(Write::Execution(Box::new(row.clone())));
        let task = Task { row, changes };
        conversation.progress.set_files_changed(&task);
        let running = RunningTask { row: task.row.clone(), progress: conversation.progress.clone() };
        self.reports.push(ChildReport::Started { followup, running, corrected: task.row.first_task_id.is_some() });
        State::Running(Box::new(task))
    }

    pub(super) fn close_execution(
        &mut self,
        mut task: Task,
        end: RunEnd,
        stopped_by: Option<Initiator>,
        step: &mut Step,
    ) -> Task {
        let is_corrected = matches!(end, RunEnd::Cancelled(EndReason::Corrected));
        let (answer, had_run) = (self.conversation.last_message(), self.conversation.run().is_some());
        self.conversation.close_round(step);
        task.row.result = Some(if is_corrected { CORRECTED } else { self.conversation.last_text() }.into());
        // Hints that were never read stay in the transcript. A correction puts them just before itself.
        if !is_corrected {
            self.conversation.place_inbox(step);
        }
        let run = self.conversation.finish(&end, step);
        if had_run {
            self.count(&mut task, &run);
        }

        let row = &mut task.row;
        (row.status, row.completed_at, row.stopped_by) = (end.status(), Some(step.now), stopped_by);
        match end {
            RunEnd::Completed => row.final_message_id = answer,
            RunEnd::Failed(failure) => (row.error, row.error_details) = (Some(failure.message), Some(failure.details)),
            RunEnd::Cancelled(reason) => {
                let (error, delivery) = match reason {
                    EndReason::Cancelled if stopped_by == Some(Initiator::User) => {
                        ("The user cancelled the task. Do not start it again unless they ask.", DeliveryStatus::Pending)
                    }
                    EndReason::Cancelled => ("The task was cancelled.", DeliveryStatus::Pending),
                    EndReason::ParentStopped => ("The parent was stopped.", DeliveryStatus::Suppressed),
                    EndReason::Corrected => (CORRECTED, DeliveryStatus::Suppressed),
                };
                (row.end_reason, row.error, row.delivery_status) = (Some(reason), Some(error.into()), delivery);
            }
        }
        if row.invocation_type == InvocationType::Delegate {
            row.delivery_status = DeliveryStatus::Legacy;
        }
        step.writes.push(Write::Execution(Box::new(row.clone())));
        task
    }

    /// Keeps the stored execution in step with its run, round by round.
    pub(super) fn keep_count(&mut self, task: &mut Task, step: &mut Step) {
        let is_behind =
            |run: &&RunState| i64::from(run.rounds) != task.row.total_rounds || !self.conversation.changed.is_empty();
        if let Some(run) = self.conversation.row.run.as_ref().filter(is_behind).cloned() {
            self.count(task, &run);
            step.writes.push(Write::Execution(Box::new(task.row.clone())));
        }
    }

    fn count(&mut self, task: &mut Task, run: &RunState) {
        let (row, changed) = (&mut task.row, std::mem::take(&mut self.conversation.changed));
        row.total_rounds = run.rounds.into();
        row.total_tool_calls = run.tool_calls.into();
        row.total_prompt_tokens = run.usage.prompt_tokens;
        row.total_completion_tokens = run.usage.completion_tokens;
        row.total_cached_tokens = run.usage.cached_tokens;
        row.total_cost_nanos = run.usage.cost_nanos;
        if !changed.is_empty() {
            row.file_changes.0.extend(changed.listed.iter().map(|change| change.id));
            row.files_left_out = row.files_left_out.saturating_add_unsigned(changed.left_out);
            row.changes_incomplete = row.changes_incomplete.take().or(changed.incomplete);
            task.changes.extend(changed.listed);
            self.conversation.progress.set_files_changed(task);
        }
    }
}
