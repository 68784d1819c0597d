//! Keeps track of the children that are at work, and loads the others when they are needed.

use entity::metadata::SteeringAction;
use entity::{DeliveryStatus, InvocationType, SessionId, Status, TaskId, execution};
use protocol::changes::{Direction, Rewound};
use protocol::wire::grown::{ExecutionDetails, GrownEvent};
use protocol::{Error, Refusal};
use serde_json::json;
use store::StoredChild;

use super::rewinds::RewindFor;
use super::{Parent, ParentEffect, ParentJob};
use crate::rewind;
use crate::session::child::{Child, ChildInput, ChildReport, RunningTask};
use crate::session::step::{SessionInput, Step};

#[derive(Default)]
pub(super) struct ChildSlot {
    pub running: Option<RunningTask>,
    /// Follow-ups that the child has not answered yet.
    pub followups: usize,
    /// While the child is being read from storage, what it is to be told.
    pub loading: Option<Vec<ChildInput>>,
    /// What the rewind that the child asked for did, until the call that wished for it is answered.
    pub rewound: Option<Result<Rewound, Error>>,
}

impl ChildSlot {
    pub fn is_busy(&self) -> bool {
        self.running.is_some() || self.followups > 0
    }
}

impl Parent {
    pub(super) fn has_busy_child(&self) -> bool {
        !self.spawning.is_empty()
            || !self.rewinds.is_empty()
            || self.is_handling_worktree(None)
            || self.children.values().any(ChildSlot::is_busy)
    }

    pub(super) fn is_child_busy(&self, child: SessionId) -> bool {
        self.children.get(&child).is_some_and(ChildSlot::is_busy)
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &RunningTask> {
        self.children.values().filter_map(|slot| slot.running.as_ref())
    }

    pub(super) fn running_task(&self, task: TaskId) -> Option<&RunningTask> {
        self.running().find(|running| running.row.id == task)
    }

    /// A follow-up can name an id before it is given out. Its lookup must find nothing, not a child that is at work.
    pub(super) fn fresh_child_id(&self) -> SessionId {
        loop {
            let id = self.conversation.tree.ids.session();
            if !self.children.contains_key(&id) {
                return id;
            }
        }
    }

    pub(super) fn start_child_actor(&mut self, stored: StoredChild) {
        let mut child = Box::new(Child::load(self.conversation.tree.clone(), stored));
        let (id, running) = (child.id(), child.running());
        self.effects.push(ParentEffect::StartChild(child));
        if running.is_some() {
            self.effects.push(ParentEffect::SendToChild(id, ChildInput::Own(SessionInput::Resume)));
        }
        self.children.insert(id, ChildSlot { running, ..ChildSlot::default() });
    }

    pub(super) fn send_to_child(&mut self, child: SessionId, input: ChildInput) {
        let slot = self.children.entry(child).or_insert_with(|| {
            self.effects.push(ParentEffect::RunJob(ParentJob::Child(child)));
            ChildSlot { loading: Some(Vec::new()), ..ChildSlot::default() }
        });
        slot.followups += usize::from(matches!(input, ChildInput::Followup(_)));
        match &mut slot.loading {
            Some(waiting) => waiting.push(input),
            None => self.effects.push(ParentEffect::SendToChild(child, input)),
        }
    }

    pub(super) fn child_found(
        &mut self,
        child: SessionId,
        mut found: Result<Box<StoredChild>, Error>,
        step: &mut Step,
    ) {
        let mut waiting = self.children.remove(&child).and_then(|slot| slot.loading).unwrap_or_default();
        // A notice that was stored while the child was being read may or may not have been read with it.
        for input in waiting.extract_if(.., |input| matches!(input, ChildInput::Notice(_))) {
            if let (ChildInput::Notice(notice), Ok(stored)) = (input, &mut found)
                && stored.session.inbox.iter().all(|row| row.id != notice.id)
            {
                stored.session.inbox.push(*notice);
            }
        }
        let slot = match &found {
            Ok(stored) if stored.is_discarded => {
                Err(Refusal::InvalidArguments.because("This subagent's worktree has been discarded. Spawn a new one."))
            }
            _ => self.check_slot(),
        };
        let found = found.map(|stored| self.start_child_actor(*stored));
        for input in waiting {
            match (input, &found, &slot) {
                (ChildInput::Followup(followup), Err(error), _) | (ChildInput::Followup(followup), _, Err(error)) => {
                    self.resolve(followup.request, Err(error.clone()), step);
                }
                (ChildInput::Command(command), Err(error), _) => command.refuse(error.clone()),
                (input, Ok(()), _) => self.send_to_child(child, input),
                (_, Err(_), _) => {}
            }
        }
    }

    pub(super) fn handle_child_report(&mut self, child: SessionId, report: ChildReport, step: &mut Step) {
        let Some(slot) = self.children.get_mut(&child) else { return };
        match report {
            ChildReport::Started { followup, running, corrected } => {
                let (row, rewound) = (running.row.clone(), slot.rewound.take());
                slot.followups -= 1;
                slot.running = Some(running);
                let mut reply =
                    json!({"success": true, "task_id": row.id, "child_session_id": child, "status": row.status});
                if row.invocation_type == InvocationType::Followup {
                    reply["corrected"] = corrected.into();
                }
                if let Some(branch) = &row.branch {
                    reply["branch"] = json!(branch.name);
                }
                if let Some(rewound) = &rewound {
                    rewind::add_to_reply(&mut reply, rewound);
                }
                let action = match row.invocation_type {
                    InvocationType::Followup if corrected => SteeringAction::Correct,
                    InvocationType::Followup => SteeringAction::Followup,
                    _ => SteeringAction::Spawn,
                };
                self.announce_execution(&row, false, step);
                self.tell_of_followup(&followup, action, child, row.id, rewound.as_ref(), step);
                self.resolve(followup.request, Ok(reply), step);
            }
            ChildReport::Hinted(hint, task) => {
                slot.followups -= 1;
                let reply = json!({"success": true, "task_id": task, "child_session_id": child, "status": Status::Running, "hinted": true, "corrected": false});
                self.tell_of_followup(&hint, SteeringAction::Hint, child, task, None, step);
                self.resolve(hint.request, Ok(reply), step);
            }
            ChildReport::Refused(request, error) => {
                slot.followups -= 1;
                self.resolve(request, Err(error), step);
            }
            ChildReport::RewindWanted(scope) => {
                self.begin_rewind(scope, Direction::Undo, RewindFor::Child(child), step)
            }
            ChildReport::Finished(task) => {
                slot.running = None;
                // A follow-up that starts next reports the rewind too.
                let rewound = if slot.followups > 0 { slot.rewound.clone() } else { slot.rewound.take() };
                self.announce_execution(&task.row, true, step);
                if task.row.delivery_status == DeliveryStatus::Pending {
                    self.pending.push(task.clone());
                }
                self.tell_of_cancel(&task.row, rewound.as_ref(), step);
                self.answer_cancels(&task, rewound, step);
            }
        }
    }

    pub(super) fn announce_execution(&self, row: &execution::Model, has_ended: bool, step: &mut Step) {
        let execution = Box::new(ExecutionDetails::of(row));
        self.conversation.emit(GrownEvent::SubagentExecutionUpdated { execution, has_ended }, step);
    }

    /// A finished child holds no slot and no memory.
    pub(super) fn stop_idle_children(&mut self) {
        let idle = self.children.extract_if(.., |_, slot| !slot.is_busy() && slot.loading.is_none());
        self.effects.extend(idle.map(|(child, _)| ParentEffect::StopChild(child)));
    }
}
