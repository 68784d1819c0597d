//! A run's commands as its session sees them: their live output, and those in the background, which end before it does.

use protocol::ToolOutput;
use protocol::text::last_chars;
use protocol::wire::Event;

use super::{Conversation, Round, RunEnd, RunNotice};
use crate::run::{CallNumber, RunOrder};
use crate::session::step::Step;

/// How much of a running command's output a new watcher gets.
const TAIL_CHARS: usize = 8_000;

impl Conversation {
    pub(super) fn take_printed(&mut self, index: usize, text: String, step: &mut Step) {
        self.decided_in_terminal(index, true, step);
        let Some(open) = self.open_call(index) else { return };
        open.printed = last_chars(&(std::mem::take(&mut open.printed) + &text), TAIL_CHARS).into();
        let tool_call_id = open.call.id.clone();
        self.progress.append_output(&text);
        self.emit(Event::ToolOutputDelta { tool_call_id, delta: text }, step);
    }

    /// For a new watcher.
    pub(super) fn printed_so_far(&self) -> Vec<Event> {
        let Round::Calling(calls) = &self.round else { return Vec::new() };
        let printing = calls.open().iter().filter(|open| !open.printed.is_empty());
        printing
            .map(|open| Event::ToolOutputDelta { tool_call_id: open.call.id.clone(), delta: open.printed.clone() })
            .collect()
    }

    pub(super) fn background_started(&mut self, index: usize, number: CallNumber, result: String, step: &mut Step) {
        self.decided_in_terminal(index, true, step);
        let call_id = self.open_call(index).map(|open| open.call.id.clone()).unwrap_or_default();
        let key = self.call_key(index).call;
        if let Some(run) = &mut self.row.run {
            run.background_calls.push(key.clone());
        }
        self.background.insert(number, (call_id, key));
        self.finish_call(index, ToolOutput { text: result, ..ToolOutput::default() }, Vec::new());
        self.store_results(step);
    }

    pub(super) fn background_ended(
        &mut self,
        number: CallNumber,
        mut output: ToolOutput,
        step: &mut Step,
    ) -> Option<RunNotice> {
        let (call_id, key) = self.background.remove(&number)?;
        self.store_changes(&call_id, &key, &mut output, step);
        if let Some(run) = &mut self.row.run {
            run.background_calls.retain(|other| *other != key);
            self.save(step);
        }
        match &mut self.round {
            Round::EndingCommands { failure } if self.background.is_empty() => {
                let failure = failure.take();
                self.round = Round::Idle;
                failure.map(RunNotice::Failed)
            }
            _ => None,
        }
    }

    /// Whether the run cannot end yet. If so, its background commands are ended. Once they have, a failure comes again
    /// as a notice, and a completion follows from the transcript as before.
    pub(in crate::session) fn ends_commands_first(&mut self, run_end: &RunEnd, step: &mut Step) -> bool {
        let failure = match run_end {
            _ if self.background.is_empty() => return false,
            // The stop has waited for them, or has given up.
            RunEnd::Cancelled(_) => return false,
            RunEnd::Completed => None,
            RunEnd::Failed(error) => Some(error.clone()),
        };
        self.close_round(step);
        self.round = Round::EndingCommands { failure };
        self.progress.set_activity("ending its background commands".into(), step.now);
        self.order(RunOrder::EndBackgroundCommands, step);
        true
    }

    /// For a run that is gone, and so reports nothing more.
    pub(super) fn forget_background(&mut self) {
        self.background.clear();
        if matches!(self.round, Round::EndingCommands { .. }) {
            self.round = Round::Idle;
        }
    }
}
