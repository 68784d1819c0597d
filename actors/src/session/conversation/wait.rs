//! Shows what a run's model call waits for: in its activity, to its watchers and to its parent's.

use protocol::text::headline;
use protocol::wire::{Event, ModelWait, WaitReason};

use super::{Conversation, Round};
use crate::journal::Effect;
use crate::session::step::Step;

const DETAIL_CHARS: usize = 200;

impl Conversation {
    pub(super) fn wait(&self) -> Option<ModelWait> {
        self.tree.model_waits.lock().get(&self.row.id).cloned()
    }

    pub(super) fn set_wait(&mut self, wait: Option<ModelWait>, step: &mut Step) {
        let earlier = match wait.clone() {
            Some(wait) => self.tree.model_waits.lock().insert(self.row.id, wait),
            None => self.tree.model_waits.lock().remove(&self.row.id),
        };
        let activity = match (&wait, &self.round) {
            (None, _) if earlier.is_none() => return,
            (None, Round::Compacting(_)) => "compacting its history".into(),
            (None, _) => "model call".into(),
            (Some(wait), _) => activity(wait),
        };
        self.progress.set_activity(activity, step.now);
        if !self.is_parent() {
            let event = Event::SubagentLlmWait { child_session_id: self.row.id, wait: wait.clone() };
            step.effects.push(Effect::Emit { session: self.tree.root, run: None, event: Box::new(event.into()) });
        }
        self.emit(Event::LlmWait { wait }, step);
    }

    /// What a new watcher has missed.
    pub(super) fn wait_events(&self) -> Vec<Event> {
        let mut events = Vec::from_iter(self.wait().map(|wait| Event::LlmWait { wait: Some(wait) }));
        if self.is_parent() {
            for (child, wait) in self.tree.model_waits.lock().iter().filter(|(id, _)| **id != self.row.id) {
                events.push(Event::SubagentLlmWait { child_session_id: *child, wait: Some(wait.clone()) });
            }
        }
        events
    }
}

fn activity(wait: &ModelWait) -> String {
    let until = wait.until.map(|until| format!(" until {} UTC", until.format("%H:%M:%S"))).unwrap_or_default();
    let detail = headline(&wait.detail, DETAIL_CHARS);
    match wait.reason {
        WaitReason::Slot => "waiting for a slot for its model call (max_model_calls)".into(),
        WaitReason::ProviderBusy => format!("waiting{until} to retry, as the provider is busy ({detail})"),
        _ => format!("waiting{until} to retry its model call ({detail})"),
    }
}
