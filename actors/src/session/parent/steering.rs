//! Tells the parent's model what the user has done to its children. A notice ends no wait and no hold.

use entity::metadata::{Metadata, Steered, SteeringAction};
use entity::{EndReason, Initiator, MessageId, SessionId, TaskId, execution};
use protocol::Error;
use protocol::changes::Rewound;
use protocol::text::shortened;
use serde_json::json;

use super::Parent;
use super::requests::{Caller, RequestId};
use crate::rewind;
use crate::session::child::Followup;
use crate::session::outcome;
use crate::session::step::Step;

/// The child has the whole text.
const QUOTED_CHARS: usize = 4_000;

impl Parent {
    pub(super) fn initiator(&self, request: RequestId) -> Initiator {
        match self.requests.get(&request).map(|request| &request.caller) {
            Some(Caller::Client(_, options)) if options.is_users => Initiator::User,
            Some(Caller::Client(..)) => self.outside_initiator(),
            Some(Caller::Model { .. }) | None => Initiator::Parent,
        }
    }

    /// A session that nobody has written to has no model at work, so its caller is its parent.
    pub(super) fn outside_initiator(&self) -> Initiator {
        let has_user = self.conversation.tree.turn() != MessageId(0) || self.conversation.waiting_message().is_some();
        if has_user { Initiator::User } else { Initiator::Program }
    }

    pub(super) fn tell_of_followup(
        &mut self,
        followup: &Followup,
        action: SteeringAction,
        child: SessionId,
        task: TaskId,
        rewound: Option<&Result<Rewound, Error>>,
        step: &mut Step,
    ) {
        if followup.by == Initiator::User {
            let text = Some(shortened(&followup.task, QUOTED_CHARS));
            self.tell(Steered { action, task_id: task, child_session_id: child, text }, rewound, step);
        }
    }

    pub(super) fn tell_of_cancel(
        &mut self,
        row: &execution::Model,
        rewound: Option<&Result<Rewound, Error>>,
        step: &mut Step,
    ) {
        if (row.end_reason, row.stopped_by) == (Some(EndReason::Cancelled), Some(Initiator::User)) {
            let action = SteeringAction::Cancel;
            self.tell(
                Steered { action, task_id: row.id, child_session_id: row.child_session_id, text: None },
                rewound,
                step,
            );
        }
    }

    /// Their outcomes are suppressed, so without this the next run would wait for reports that never come.
    pub(super) fn tell_of_stopped_children(&mut self, step: &mut Step) {
        let stopped_tasks: Vec<_> = self.running().map(|running| running.row.id).collect();
        if stopped_tasks.is_empty() || self.outside_initiator() != Initiator::User {
            return;
        }
        let text = format!(
            "The user stopped you, and with you these subagents, which send no report: {}",
            outcome::briefs(self.running().map(|running| &running.row))
        );
        self.conversation.enqueue_notice(text, Metadata { stopped_tasks, ..Metadata::default() }, step);
    }

    fn tell(&mut self, steered: Steered, rewound: Option<&Result<Rewound, Error>>, step: &mut Step) {
        if self.outside_initiator() == Initiator::Program {
            return;
        }
        let Steered { action, task_id: task, child_session_id: child, text: words } = &steered;
        let mut text = match action {
            SteeringAction::Spawn => {
                format!("The user started subagent {child}, with task_id {task}. You will get its report.")
            }
            SteeringAction::Followup => {
                format!("The user gave subagent {child} a new task, with task_id {task}. You will get its report.")
            }
            SteeringAction::Hint => format!("The user gave subagent {child} a hint for task {task}, which goes on."),
            SteeringAction::Correct => {
                format!("The user corrected subagent {child}. Its run was replaced, and its task_id is now {task}.")
            }
            SteeringAction::Cancel => format!("The user cancelled task {task} of subagent {child}."),
        };
        if let Some(words) = words {
            text += &format!(" Their words: {}", json!(words));
        }
        if let Some(rewound) = rewound {
            text += &format!("\nThey had its changes taken back: {}", rewind::describe(rewound));
        }
        self.conversation.enqueue_notice(text, Metadata { steered: Some(steered), ..Metadata::default() }, step);
    }
}
