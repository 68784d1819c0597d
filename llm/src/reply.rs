//! A reply as it is put together, and the rule for when it is whole.

use std::collections::VecDeque;

use entity::Usage;
use entity::message::{Replay, ToolCall};
use entity::metadata::FinishReason;
use entity::run_error::Advice;
use serde::de::IgnoredAny;

use crate::{Chunk, Failure};

/// Well above the default of `max_tool_calls`, so that the setting is what a user meets.
const MAX_PARTS: usize = 4096;

/// Why the model stopped.
pub(crate) enum StopReason {
    Natural,
    TokenLimit,
    ContextFull,
    Filtered,
    Refused,
    /// The provider gave up, for this reason.
    Broken(String),
}

/// What every format reads its events into.
#[derive(Default)]
pub(crate) struct ReplyBuilder {
    pub usage: Usage,
    pub stop_reason: Option<StopReason>,
    /// Its text is a refusal, although the provider may call the ending a natural one.
    pub is_refusal: bool,
    pub has_reasoning_content: bool,
    /// Chunks that the caller has yet to take.
    pub ready: VecDeque<Chunk>,
    arguments: Vec<String>,
    has_text: bool,
}

impl ReplyBuilder {
    pub fn text(&mut self, text: String) {
        self.has_text |= !text.is_empty();
        match self.ready.back_mut() {
            // Deltas that arrive together travel together, so a fast stream costs by the read and not by the token.
            Some(Chunk::Text(earlier)) => earlier.push_str(&text),
            _ => self.ready.extend((!text.is_empty()).then_some(Chunk::Text(text))),
        }
    }

    pub fn thinking(&mut self, text: String) {
        match self.ready.back_mut() {
            Some(Chunk::Thinking(earlier)) => earlier.push_str(&text),
            _ => self.ready.extend((!text.is_empty()).then_some(Chunk::Thinking(text))),
        }
    }

    /// Starts a call, and returns its index.
    pub fn call(&mut self, id: String, name: String, arguments: String) -> usize {
        self.arguments.push(arguments.clone());
        self.ready.push_back(Chunk::Call(ToolCall { id, name, arguments }));
        self.arguments.len() - 1
    }

    pub fn more_arguments(&mut self, index: usize, fragment: String) {
        if !fragment.is_empty() {
            self.arguments[index].push_str(&fragment);
            self.ready.push_back(Chunk::Arguments { index, fragment });
        }
    }

    /// Adds what `whole` has beyond the call's arguments so far.
    pub fn whole_arguments(&mut self, index: usize, whole: &str) {
        if let Some(rest) = whole.strip_prefix(&self.arguments[index]) {
            self.more_arguments(index, rest.into());
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.has_text && self.arguments.is_empty()
    }

    /// Ends the reply with `Done` if it is whole.
    pub fn close(&mut self, replay: Option<Replay>) -> Result<(), Failure> {
        let is_blank = |arguments: &String| arguments.trim().is_empty();
        let cut_off = || {
            Failure::retryable("The model's reply was cut off in the arguments of a tool call.")
                .with_advice(Advice::RaiseMaxTokens)
        };
        let finish_reason = match self.stop_reason.take() {
            None => return Err(Failure::retryable("The model's stream ended before its reply was whole.")),
            Some(StopReason::Broken(reason)) => {
                return Err(Failure::retryable(format!("The provider broke off the reply: {reason}")));
            }
            Some(StopReason::ContextFull) => {
                return Err(Failure::overflow("The model's context window filled up during its reply."));
            }
            Some(StopReason::Filtered) => Some(FinishReason::ContentFilter),
            Some(StopReason::Refused) => Some(FinishReason::Refusal),
            Some(_) if self.is_refusal => Some(FinishReason::Refusal),
            Some(StopReason::TokenLimit) if self.arguments.last().is_some_and(is_blank) => return Err(cut_off()),
            Some(StopReason::TokenLimit) => Some(FinishReason::Length),
            Some(StopReason::Natural) => None,
        };
        // Calls that will not run need not be whole.
        if finish_reason.is_some_and(FinishReason::forbids_calls) {
            self.arguments.clear();
        }
        for index in 0..self.arguments.len() {
            if is_blank(&self.arguments[index]) {
                self.more_arguments(index, "{}".into());
            } else if serde_json::from_str::<IgnoredAny>(&self.arguments[index]).is_err_and(|error| error.is_eof()) {
                return Err(cut_off());
            }
        }
        self.ready.push_back(Chunk::Done { usage: self.usage, replay, finish_reason });
        Ok(())
    }
}

/// Adds to a list of a reply's parts, which is searched at each event and so must stay short. Returns the place.
pub(crate) fn add_part<T>(parts: &mut Vec<T>, part: T) -> Result<usize, Failure> {
    if parts.len() == MAX_PARTS {
        return Err(Failure::retryable(format!("The model's reply has more than {MAX_PARTS} calls or other parts.")));
    }
    parts.push(part);
    Ok(parts.len() - 1)
}
