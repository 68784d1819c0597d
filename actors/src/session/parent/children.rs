//! Keeps track of the children that are at work, and loads the others when they are needed.

use entity::{DeliveryStatus, InvocationType, SessionId, TaskId};
use protocol::Error;
use protocol::wire::{self, Event};
use serde_json::json;
use store::StoredChild;

use super::{Parent, ParentEffect, ParentJob};
use crate::session::child::{self, Child, ChildReport, Running};
use crate::session::step::{SessionInput, Step};

#[derive(Default)]
pub(super) struct ChildSlot {
    pub running: Option<Running>,
    /// Assignments that the child has not answered yet.
    pub assigned: usize,
    /// While the child is being read from storage, what it is to be told.
    pub loading: Option<Vec<child::Input>>,
}

impl ChildSlot {
    pub fn is_busy(&self) -> bool {
        self.running.is_some() || self.assigned > 0
    }
}

impl Parent {
    pub(super) fn has_busy_child(&self) -> bool {
        !self.spawning.is_empty() || self.children.values().any(ChildSlot::is_busy)
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &Running> {
        self.children.values().filter_map(|slot| slot.running.as_ref())
    }

    pub(super) fn running_task(&self, task: TaskId) -> Option<&Running> {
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
        let child = Box::new(Child::load(self.conversation.tree.clone(), stored));
        let (id, running) = (child.id(), child.running());
        self.effects.push(ParentEffect::StartChild(child));
        if running.is_some() {
            self.effects.push(ParentEffect::SendToChild(id, child::Input::Own(SessionInput::Resume)));
        }
        self.children.insert(id, ChildSlot { running, ..ChildSlot::default() });
    }

    pub(super) fn send_to_child(&mut self, child: SessionId, input: child::Input) {
        let slot = self.children.entry(child).or_insert_with(|| {
            self.effects.push(ParentEffect::RunJob(ParentJob::Child(child)));
            ChildSlot { loading: Some(Vec::new()), ..ChildSlot::default() }
        });
        slot.assigned += usize::from(matches!(input, child::Input::Followup(_)));
        match &mut slot.loading {
            Some(waiting) => waiting.push(input),
            None => self.effects.push(ParentEffect::SendToChild(child, input)),
        }
    }

    pub(super) fn child_found(&mut self, child: SessionId, found: Result<Box<StoredChild>, Error>, step: &mut Step) {
        let waiting = self.children.remove(&child).and_then(|slot| slot.loading).unwrap_or_default();
        let (found, slot) = (found.map(|stored| self.start_child_actor(*stored)), self.check_slot());
        for input in waiting {
            match (input, &found, &slot) {
                (child::Input::Followup(followup), Err(error), _)
                | (child::Input::Followup(followup), _, Err(error)) => {
                    self.resolve(followup.request, Err(error.clone()), step);
                }
                (child::Input::SessionCommand(command), Err(error), _) => command.refuse(error.clone()),
                (input, Ok(()), _) => self.send_to_child(child, input),
                (_, Err(_), _) => {}
            }
        }
    }

    pub(super) fn handle_child_report(&mut self, child: SessionId, reports: ChildReport, step: &mut Step) {
        let Some(slot) = self.children.get_mut(&child) else { return };
        match reports {
            ChildReport::Started { request, running, corrected } => {
                let execution = wire::Execution::of(&running.row);
                slot.assigned -= 1;
                slot.running = Some(running);
                let mut started = json!({"success": true, "task_id": execution.id, "child_session_id": child, "status": execution.status});
                if execution.invocation_type == InvocationType::Followup {
                    started["corrected"] = corrected.into();
                }
                if let Some(branch) = &execution.branch {
                    started["branch"] = json!(branch);
                }
                self.conversation.emit(Event::SubagentExecutionUpdated { execution }, step);
                self.resolve(request, Ok(started), step);
            }
            ChildReport::Refused(request, error) => {
                slot.assigned -= 1;
                self.resolve(request, Err(error), step);
            }
            ChildReport::Finished(task) => {
                slot.running = None;
                self.conversation
                    .emit(Event::SubagentExecutionUpdated { execution: wire::Execution::of(&task.row) }, step);
                if task.row.delivery_status == DeliveryStatus::Pending {
                    self.pending.push(task.clone());
                }
                self.answer_cancels(&task, step);
            }
        }
    }

    /// A finished child holds no slot and no memory.
    pub(super) fn stop_idle_children(&mut self) {
        let idle = self.children.extract_if(.., |_, slot| !slot.is_busy() && slot.loading.is_none());
        self.effects.extend(idle.map(|(child, _)| ParentEffect::StopChild(child)));
    }
}
