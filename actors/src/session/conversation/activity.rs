//! Tells watchers, and a child's parent, what the open calls are doing. It follows from their states alone.

use std::collections::BTreeMap;

use protocol::wire::{CallActivity, CallActivityKind, Event, SubagentProgress};

use super::calls::State;
use super::{Conversation, Round};
use crate::journal::Effect;
use crate::session::step::Step;
use crate::tools;

/// What was last told, so that only a change is.
#[derive(Default)]
pub(super) struct PublishedActivity {
    /// By call id.
    calls: BTreeMap<String, CallActivity>,
    progress: Option<SubagentProgress>,
    pub last_change_id: Option<i64>,
}

impl PublishedActivity {
    /// For a watcher who has just had a snapshot.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        self.calls
            .iter()
            .map(|(id, activity)| Event::ToolCallActivity { tool_call_id: id.clone(), activity: Some(*activity) })
    }
}

impl Conversation {
    pub(super) fn await_executor(&mut self, index: usize, is_bound: bool) {
        if let Some(open) = self.open_call(index) {
            open.state = State::AwaitingExecutor { is_bound };
        }
    }

    /// Called after every decision.
    pub(super) fn publish_activity(&mut self, step: &mut Step) {
        let before = std::mem::take(&mut self.published.calls);
        let open_calls = match &self.round {
            Round::Calling(calls) if self.run().is_some() => calls.open(),
            _ => &[],
        };
        let (mut earliest, mut call_wait) = (None, None);
        for open in open_calls {
            let known = before.get(&open.call.id).copied();
            let activity = kind_of(&open.state)
                .map(|kind| known.filter(|known| known.kind == kind).unwrap_or(CallActivity::new(kind, step.now)));
            if activity != known {
                self.emit(Event::ToolCallActivity { tool_call_id: open.call.id.clone(), activity }, step);
            }
            let Some(activity) = activity else { continue };
            self.published.calls.insert(open.call.id.clone(), activity);
            match open.state {
                State::AwaitingExecutor { .. } => call_wait = call_wait.or(Some(activity)),
                State::Done(..) => {}
                _ => earliest = earliest.or(Some((&open.call, activity))),
            }
        }

        // An open prompt has named the step already.
        if self.published.calls != before && self.prompts().next().is_none() {
            if let Some(wait) = call_wait {
                self.progress.set_activity("waiting for an executor to connect".into(), wait.since);
            } else if let Some((call, activity)) = earliest {
                self.progress.set_activity(format!("tool call: {}", tools::summarize(call)), activity.since);
            }
        }
        self.publish_progress(call_wait, step);
    }

    /// The parent's watchers show a child's sums whether or not they watch the child.
    fn publish_progress(&mut self, call_wait: Option<CallActivity>, step: &mut Step) {
        let run = self.row.run.as_ref().filter(|run| run.rounds > 0 && !self.is_parent());
        let progress = run.map(|run| SubagentProgress::new(self.row.id, run, call_wait, self.published.last_change_id));
        if std::mem::replace(&mut self.published.progress, progress) != progress
            && let Some(progress) = progress
        {
            self.progress.set_published(progress);
            let event = Box::new(Event::SubagentProgress(progress).into());
            step.effects.push(Effect::Emit { session: self.tree.root, run: None, event });
        }
    }
}

fn kind_of(state: &State) -> Option<CallActivityKind> {
    match state {
        State::Queued | State::Asking(_) => None,
        State::AwaitingExecutor { is_bound: false } => Some(CallActivityKind::WaitingForExecutor),
        State::AwaitingExecutor { is_bound: true } => Some(CallActivityKind::WaitingForBoundExecutor),
        State::ExecutorFound(_) | State::Working => Some(CallActivityKind::Running),
        State::Done(..) => Some(CallActivityKind::WaitingForEarlierCalls),
    }
}
