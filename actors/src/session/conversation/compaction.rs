//! Replaces the older history with a summary when the model's context fills up. The transcript keeps everything.

use std::sync::Arc;

use entity::Usage;
use entity::metadata::{FinishReason, Metadata};
use entity::run_error::RunErrorCode;
use llm::{Chunk, Failure, FailureKind};
use protocol::content::BYTES_PER_TOKEN;
use protocol::wire::Event;

use super::summary::Plan;
use super::{Conversation, Round, RunFailure, RunNotice};
use crate::run::RunOrder;
use crate::session::step::Step;

const FULL_AT_PERCENT: usize = 80;
/// How often the summary's own request is halved when it overflows too.
const MAX_HALVINGS: u32 = 4;
const PREAMBLE: &str =
    "The earlier part of this conversation has been replaced by this summary. It is not the user's words.";

/// How full the context is, as far as is known.
#[derive(Default)]
pub(super) struct ContextUsage {
    /// The provider's count at the latest reply, and the history's size then.
    counted: Option<(usize, usize)>,
    /// The provider's refusal of the next request. It is compacted for once.
    overflow: Option<String>,
    /// A compaction has been tried for the next request.
    tried: bool,
    /// The history's size at the latest compaction that failed.
    failed_at: Option<usize>,
}

impl ContextUsage {
    /// The history has changed in a way that the count cannot follow.
    pub fn forget_count(&mut self) {
        self.counted = None;
    }
}

/// A summary that is being written. Nothing is stored unless it is whole.
pub(super) struct Compaction {
    plan: Plan,
    room: usize,
    halvings: u32,
    /// Appended to the summary word for word.
    postscript: String,
    pub text: String,
}

impl Conversation {
    /// Asks for a summary if one is due. False if the next request can go as it is.
    pub(super) fn compact_if_full(&mut self, postscript: impl FnOnce() -> String, step: &mut Step) -> bool {
        let (window, history) = (self.window_bytes(), &self.transcript.history);
        let is_full = window.is_some_and(|window| {
            // After a failure, not at every round: each try costs a model call and a warning.
            let has_grown = self.context_usage.failed_at.is_none_or(|bytes| history.bytes >= bytes + window / 20);
            self.estimated_bytes() >= window / 100 * FULL_AT_PERCENT && has_grown
        });
        let is_wanted = is_full || self.requested_compaction().is_some();
        let due = (is_wanted || self.context_usage.overflow.is_some()) && !self.context_usage.tried;
        let Some(plan) = due.then(|| Plan::of(history, window)).flatten() else { return false };

        // Half the window at most, so that the summary has room too.
        let room = window.map_or(usize::MAX, |window| window / 2).min(2 * plan.bytes());
        self.context_usage.tried = true;
        self.emit(Event::CompactionStart {}, step);
        self.progress.set_activity("compacting its history".into(), step.now);
        self.ask_for_summary(
            Compaction { plan, room, halvings: 0, postscript: postscript(), text: String::new() },
            step,
        );
        true
    }

    pub(super) fn can_compact(&self) -> bool {
        Plan::of(&self.transcript.history, self.window_bytes()).is_some()
    }

    pub(super) fn take_summary_chunk(&mut self, chunk: Chunk, step: &mut Step) -> Option<RunNotice> {
        let Round::Compacting(compaction) = &mut self.round else { return None };
        let (usage, finish_reason) = match chunk {
            Chunk::Done { usage, finish_reason, .. } => (usage, finish_reason),
            Chunk::Text(text) => {
                compaction.text.push_str(&text);
                return None;
            }
            _ => return None,
        };
        let summary = compaction.text.trim();
        let metadata = Metadata { compaction: Some(compaction.plan.cut.clone()), ..Metadata::default() };
        let text = match finish_reason {
            Some(FinishReason::Length) => {
                Err("The summary was cut off at the token limit. Raise the model's `max_tokens`.")
            }
            Some(FinishReason::ContentFilter | FinishReason::Refusal) => {
                Err("The summary was refused. Try another model.")
            }
            _ if summary.is_empty() => Err("The model wrote an empty summary. Try again, or try another model."),
            _ => Ok(format!("{PREAMBLE}\n\n{summary}{}", compaction.postscript)),
        };
        self.account(usage, step);
        let text = match text {
            Ok(text) => text,
            Err(cause) => return self.give_up_compaction(cause, step),
        };
        self.round = Round::Idle;
        (self.context_usage.counted, self.context_usage.failed_at) = (None, None);
        self.notice(text, metadata, &[], step);
        self.record_compaction(step);
        self.emit(Event::CompactionEnd { success: true, error: None }, step);
        None
    }

    /// Makes the next request a summary's. False if that has been tried for this overflow, or would gain nothing.
    pub(super) fn compact_for_overflow(&mut self, failure: &Failure) -> bool {
        let helps =
            self.context_usage.overflow.is_none() && Plan::of(&self.transcript.history, self.window_bytes()).is_some();
        if helps {
            (self.context_usage.overflow, self.context_usage.tried) = (Some(failure.message.clone()), false);
        }
        helps
    }

    pub(super) fn summary_failed(&mut self, failure: &Failure, step: &mut Step) -> Option<RunNotice> {
        match std::mem::replace(&mut self.round, Round::Idle) {
            Round::Compacting(compaction)
                if failure.kind == FailureKind::Overflow && compaction.halvings < MAX_HALVINGS =>
            {
                let room =
                    compaction.room.min(compaction.plan.bytes()).min(self.window_bytes().unwrap_or(usize::MAX)) / 2;
                self.ask_for_summary(Compaction { room, halvings: compaction.halvings + 1, ..*compaction }, step);
                None
            }
            _ => self.give_up_compaction(&failure.to_string(), step),
        }
    }

    pub(super) fn stop_compaction(&mut self, step: &mut Step) {
        if matches!(self.round, Round::Compacting(_)) {
            self.round = Round::Idle;
            self.emit(Event::CompactionEnd { success: false, error: Some("The run was stopped.".into()) }, step);
        }
    }

    /// The history stays as it was. That ends the run only if it is known not to fit.
    fn give_up_compaction(&mut self, cause: &str, step: &mut Step) -> Option<RunNotice> {
        self.round = Round::Idle;
        self.context_usage.failed_at = Some(self.transcript.history.bytes);
        let metadata = Metadata { warning: true, compaction_failed: true, ..Metadata::default() };
        self.notice(format!("The history could not be compacted, and stays as it was. {cause}"), metadata, &[], step);
        self.emit(Event::CompactionEnd { success: false, error: Some(cause.into()) }, step);
        let overflow = self.context_usage.overflow.as_ref()?.trim_end_matches('.');
        let cause = format!("{overflow}. Compacting the history failed too: {cause}");
        Some(RunNotice::Failed(RunFailure::new(RunErrorCode::Compaction, cause)))
    }

    pub(super) fn note_reply_size(&mut self, usage: Usage) {
        let tokens = usize::try_from(usage.total()).unwrap_or(usize::MAX);
        let counted = (usage.prompt_tokens > 0).then_some((tokens, self.transcript.history.bytes));
        self.context_usage =
            ContextUsage { counted, failed_at: self.context_usage.failed_at, ..ContextUsage::default() };
    }

    /// A refusal or a failed try does not carry over to the next run.
    pub(super) fn forget_overflow(&mut self) {
        self.context_usage = ContextUsage { counted: self.context_usage.counted, ..ContextUsage::default() };
    }

    fn ask_for_summary(&mut self, compaction: Compaction, step: &mut Step) {
        let request = compaction.plan.request(compaction.room, self.empty_request());
        self.round = Round::Compacting(Box::new(Compaction { text: String::new(), ..compaction }));
        self.order(RunOrder::CallModel(Arc::new(request)), step);
    }

    /// How much of the context the next request fills, as bytes of text.
    fn estimated_bytes(&self) -> usize {
        let bytes = self.transcript.history.bytes;
        match self.context_usage.counted {
            Some((tokens, bytes_then)) => {
                tokens.saturating_mul(BYTES_PER_TOKEN).saturating_add(bytes.saturating_sub(bytes_then))
            }
            None => bytes + self.system.len(),
        }
    }
}
