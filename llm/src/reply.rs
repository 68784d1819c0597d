//! A reply as it is put together, and the rule for when it is whole.

use std::collections::VecDeque;

use entity::Usage;
use entity::message::{Replay, ToolCall};
use serde::de::IgnoredAny;

use crate::{Chunk, Failure, FailureKind};

/// Well above the default of `max_tool_calls`, so that the setting is what a user meets.
const MAX_PARTS: usize = 4096;

/// Why the model stopped.
pub(crate) enum FinishReason {
    Natural,
    TokenLimit,
    ContextFull,
    Filtered,
    /// The provider gave up, for this reason.
    Broken(String),
}

/// What every format reads its events into.
#[derive(Default)]
pub(crate) struct ReplyBuilder {
    pub usage: Usage,
    pub finish_reason: Option<FinishReason>,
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
        let cut_off = || Failure::retryable("The model's reply was cut off in the arguments of a tool call.");
        match self.finish_reason.take() {
            None => return Err(Failure::retryable("The model's stream ended before its reply was whole.")),
            Some(FinishReason::Broken(reason)) => {
                return Err(Failure::retryable(format!("The provider broke off the reply: {reason}")));
            }
            Some(FinishReason::ContextFull) => {
                let message = "The model's context window filled up during its reply.".into();
                return Err(Failure { kind: FailureKind::Overflow, message });
            }
            Some(FinishReason::Filtered) if self.is_empty() => {
                return Err(Failure::permanent("The provider's content filter withheld the reply."));
            }
            Some(FinishReason::TokenLimit) if self.is_empty() => {
                return Err(Failure::permanent(
                    "The model reached its limit of tokens (max_tokens) before it answered.",
                ));
            }
            Some(FinishReason::TokenLimit) if self.arguments.last().is_some_and(is_blank) => return Err(cut_off()),
            Some(_) => {}
        }
        for index in 0..self.arguments.len() {
            if is_blank(&self.arguments[index]) {
                self.more_arguments(index, "{}".into());
            } else if serde_json::from_str::<IgnoredAny>(&self.arguments[index]).is_err_and(|error| error.is_eof()) {
                return Err(cut_off());
            }
        }
        self.ready.push_back(Chunk::Done { usage: self.usage, replay });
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
