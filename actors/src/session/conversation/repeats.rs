//! Notices an agent that is stuck: the same call gives the same result again and again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use entity::message::ToolCall;
use entity::metadata::Metadata;
use entity::session::Repeats;
use protocol::ToolOutput;
use protocol::text::headline;
use serde_json::Value;

use super::Conversation;
use crate::session::step::Step;
use crate::tools;

const TOLD_AFTER: u32 = 3;
const FAILS_AFTER: u32 = 10;

impl Conversation {
    /// A wait or a check neither counts nor ends a series.
    pub(super) fn count_repeat(&mut self, call: &ToolCall, output: &ToolOutput) {
        let Some(run) = self.row.run.as_mut().filter(|_| !tools::is_wait_or_check(&call.name)) else { return };
        // As a value, so that spacing and the order of keys make no difference.
        let arguments = serde_json::from_str::<Value>(&call.arguments).map_err(|_| &call.arguments);
        let fingerprint =
            BuildHasherDefault::<DefaultHasher>::new().hash_one((&call.name, arguments, &output.text, &output.seen));
        // JSON keeps integers exactly only up to 53 bits.
        let fingerprint = fingerprint >> 11;
        match &mut run.repeats {
            Some(repeats) if repeats.fingerprint == fingerprint => repeats.count += 1,
            other => *other = Some(Repeats { fingerprint, tool: headline(&call.name, 80), count: 1, was_told: false }),
        }
    }

    /// After new words from the user or the parent, the same call is a new attempt.
    pub(super) fn forget_repeats(&mut self) {
        if let Some(run) = &mut self.row.run {
            run.repeats = None;
        }
    }

    /// One reply can hold ten equal calls, and no run fails before its model has been told.
    pub(super) fn check_repeats(&self) -> Result<(), String> {
        match self.row.run.as_ref().and_then(|run| run.repeats.as_ref()) {
            Some(Repeats { tool, count: count @ FAILS_AFTER.., was_told: true, .. }) => {
                Err(format!("The agent is stuck: the same call of {tool} gave the same result {count} times in a row."))
            }
            _ => Ok(()),
        }
    }

    /// Once for each series, just before a model call.
    pub(super) fn tell_of_repeats(&mut self, step: &mut Step) {
        let repeats = self.row.run.as_mut().and_then(|run| run.repeats.as_mut());
        let Some(Repeats { tool, count: count @ TOLD_AFTER.., was_told: was_told @ false, .. }) = repeats else {
            return;
        };
        *was_told = true;
        let count = *count;
        let text = format!(
            "[Notice from the runtime, not from the user] The same call of {tool} has given the same result {count} \
             times in a row. Do not repeat it: try another way, or say what is in your way. After {FAILS_AFTER} times \
             the run fails."
        );
        self.notice(text, Metadata { repeated_calls: Some(count), ..Metadata::default() }, &[], step);
    }
}
