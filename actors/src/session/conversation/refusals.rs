//! What follows a request that has failed for good: the next one does without something, or the run fails.

use std::sync::Arc;

use entity::metadata::{LeftOut, Metadata};
use llm::{Failure, FailureKind, RequestPart};
use protocol::ToolSpec;
use protocol::wire::Retry;

use super::{Conversation, Round, RunFailure, RunNotice};
use crate::session::step::Step;

/// A message that fills this much of the window leaves too little for the rest.
const TOO_LONG_AT_PERCENT: usize = 70;

impl Conversation {
    pub(super) fn model_failed(&mut self, failure: &Failure, step: &mut Step) -> Option<RunNotice> {
        self.row.attempts = 0;
        self.set_wait(None, step);
        if matches!(self.round, Round::Compacting(_)) {
            return self.summary_failed(failure, step);
        }
        if matches!(failure.kind, FailureKind::Overflow | FailureKind::Refused(_)) {
            self.discard_draft(&Retry { reason: failure.message.clone(), attempt: 1, delay_seconds: 0.0 }, step);
        }
        let goes_on = match failure.kind {
            FailureKind::Overflow => {
                self.shorten_what_exceeds(TOO_LONG_AT_PERCENT, step)
                    || self.compact_for_overflow(failure)
                    || self.shorten_by_half(step)
                    // A limit on a request's bytes is met by images long before they fill a context.
                    || (self.transcript.history.has_images() && self.do_without(RequestPart::Images, failure, step))
            }
            FailureKind::Refused(part) => self.do_without(part, failure, step),
            _ => false,
        };
        (!goes_on).then(|| RunNotice::Failed(RunFailure::of_model_call(failure)))
    }

    /// The session's tools, without those that its provider has refused.
    pub(super) fn offered_tools(&self) -> Arc<[Arc<ToolSpec>]> {
        match &self.transcript.history.refused_tools[..] {
            [] => self.tools.specs(),
            refused => self.tools.specs().iter().filter(|tool| !refused.contains(&tool.name)).cloned().collect(),
        }
    }

    /// Stores the warning from which the history knows, after a restart too, what to leave out.
    pub(super) fn leave_out(&mut self, left_out: LeftOut, warning: String, step: &mut Step) {
        self.notice(warning, Metadata { warning: true, left_out: Some(left_out), ..Metadata::default() }, &[], step);
        self.context_usage.forget_count();
    }

    /// False if the session cannot.
    fn do_without(&mut self, part: RequestPart, failure: &Failure, step: &mut Step) -> bool {
        let (left_out, what) = match part {
            RequestPart::Reasoning => {
                (LeftOut::Reasoning, "The model's earlier reasoning is left out from now on.".into())
            }
            RequestPart::Images => (LeftOut::Images, "The model gets a note in place of each image so far.".into()),
            RequestPart::Tool(index) => {
                let name = self.offered_tools().get(index).map(|tool| tool.name.clone());
                let Some(name) = name.filter(|name| self.mcp_tools().iter().any(|tool| tool.name == *name)) else {
                    return false;
                };
                (
                    LeftOut::Tool { name: name.clone() },
                    format!("The tool {name} is left out, since its schema was refused."),
                )
            }
        };
        self.leave_out(left_out, format!("{what} {}", failure.message), step);
        true
    }
}
