//! What follows a whole reply that is no answer: the model is asked to go on, or the run fails.

use entity::metadata::{FinishReason, Metadata};
use entity::run_error::RunErrorCode;

use super::{Conversation, RunFailure, RunNotice};
use crate::session::step::Step;

const MAX_CONTINUATIONS: u32 = 3;
const GO_ON: &str =
    "Your reply was cut off at the token limit. Go on from exactly where it stopped, and repeat nothing.";
const ANSWER: &str = "Your reply was empty. Give your answer now, or call a tool.";

/// The replies in a row that the transcript ends with, if they have neither answered nor called a tool.
#[derive(Default)]
pub(super) struct Unfinished {
    pub cut: u32,
    pub empty: u32,
    /// Why the last message is no answer, if it is such a reply.
    pub last: Option<FinishReason>,
}

impl Conversation {
    /// Called once a reply is stored.
    pub(super) fn judge_reply(&mut self, step: &mut Step) -> Option<RunNotice> {
        let Unfinished { cut, empty, last } = self.transcript.unfinished;
        let error = match last? {
            FinishReason::Length if cut > MAX_CONTINUATIONS => format!(
                "The model's reply was cut off at its token limit {cut} times in a row. \
                 Raise the model's `max_tokens`, or ask for a shorter answer."
            ),
            FinishReason::Empty if empty > 1 => {
                "The model's reply was empty twice. Send a message to try again, or choose another model.".into()
            }
            FinishReason::ContentFilter => {
                "The provider's content filter stopped the reply. Word the task differently, or choose another model."
                    .into()
            }
            FinishReason::Refusal => {
                "The model refused to answer. Word the task differently, or choose another model.".into()
            }
            FinishReason::Length | FinishReason::Empty => {
                self.ask_to_go_on(step);
                return None;
            }
        };
        Some(RunNotice::Failed(RunFailure::new(RunErrorCode::NoAnswer, error)))
    }

    /// Also called before each request: a crash can come between such a reply and the end of its run.
    pub(super) fn ask_to_go_on(&mut self, step: &mut Step) {
        let Some(reason) = self.transcript.unfinished.last else { return };
        let is_begun = reason == FinishReason::Length && !self.transcript.last_text.is_empty();
        let text = match reason {
            _ if is_begun => GO_ON,
            FinishReason::Length => {
                "You reached the token limit before you wrote anything. Think less, and answer now."
            }
            _ => ANSWER,
        };
        self.notice(text.into(), Metadata { continuation: true, ..Metadata::default() }, &[], step);
    }
}
