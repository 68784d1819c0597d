//! Replaces the older history with a summary when the model's context fills up. The transcript keeps everything.

use std::sync::Arc;

use entity::Usage;
use entity::metadata::Metadata;
use llm::Chunk;
use protocol::wire::{Event, Retry};

use super::summary::Plan;
use super::{Conversation, Round, RunNotice};
use crate::run::RunOrder;
use crate::session::step::Step;

const FULL_AT_PERCENT: u64 = 80;
/// A guess, used only for what the provider has not counted yet.
const BYTES_PER_TOKEN: usize = 4;
/// How often the summary's own request is halved when it overflows too.
const MAX_HALVINGS: u32 = 4;
const PREAMBLE: &str =
    "The earlier part of this conversation has been replaced by this summary. It is not the user's words.";

/// How full the context is, as far as is known.
#[derive(Default)]
pub(super) struct ContextUsage {
    /// The provider's count at the latest reply, and the history's size then.
    counted: Option<(u64, usize)>,
    /// The provider's refusal of the next request. It is compacted for once.
    overflow: Option<String>,
    /// A compaction has been tried for the next request.
    tried: bool,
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
        let window = self.tree.models.find(&self.row.model).and_then(|model| model.context_window);
        let full = window.is_some_and(|window| {
            self.estimated_tokens().saturating_mul(100) >= window.saturating_mul(FULL_AT_PERCENT)
        });
        let due = (full || self.context_usage.overflow.is_some()) && !self.context_usage.tried;
        let Some(plan) = due.then(|| Plan::of(&self.transcript.history)).flatten() else { return false };

        // Half the window at most, so that the summary has room too.
        let half_window = window.map_or(usize::MAX, |window| (window as usize).saturating_mul(BYTES_PER_TOKEN / 2));
        let room = half_window.min(2 * plan.bytes());
        self.context_usage.tried = true;
        self.emit(Event::CompactionStart {}, step);
        self.progress.set_activity("compacting its history".into(), step.now);
        self.ask_for_summary(
            Compaction { plan, room, halvings: 0, postscript: postscript(), text: String::new() },
            step,
        );
        true
    }

    pub(super) fn take_summary_chunk(&mut self, chunk: Chunk, step: &mut Step) -> Option<RunNotice> {
        let Round::Compacting(compaction) = &mut self.round else { return None };
        let usage = match chunk {
            Chunk::Done { usage, .. } => usage,
            Chunk::Text(text) => {
                compaction.text.push_str(&text);
                return None;
            }
            _ => return None,
        };
        let summary = compaction.text.trim();
        let metadata = Metadata { compaction: Some(compaction.plan.cut.clone()), ..Metadata::default() };
        let text = (!summary.is_empty()).then(|| format!("{PREAMBLE}\n\n{summary}{}", compaction.postscript));
        self.account(usage, step);
        let Some(text) = text else { return self.give_up_compaction("The model wrote an empty summary.", step) };
        self.round = Round::Idle;
        self.context_usage.counted = None;
        self.notice(text, metadata, &[], step);
        self.emit(Event::CompactionEnd { success: true, error: None }, step);
        None
    }

    /// A model call has failed for good. The run goes on if compacting, or doing without, can still help.
    pub(super) fn model_failed(&mut self, error: String, overflow: bool, step: &mut Step) -> Option<RunNotice> {
        self.row.attempts = 0;
        match std::mem::replace(&mut self.round, Round::Idle) {
            Round::Compacting(compaction) if overflow && compaction.halvings < MAX_HALVINGS => {
                let room = compaction.room.min(compaction.plan.bytes()) / 2;
                self.ask_for_summary(Compaction { room, halvings: compaction.halvings + 1, ..*compaction }, step);
                None
            }
            Round::Compacting(_) => self.give_up_compaction(&error, step),
            round => {
                self.round = round;
                if !overflow || self.context_usage.overflow.is_some() || Plan::of(&self.transcript.history).is_none() {
                    return Some(RunNotice::Failed(error));
                }
                self.discard_draft(&Retry { reason: error.clone(), attempt: 1, delay_seconds: 0.0 }, step);
                (self.context_usage.overflow, self.context_usage.tried) = (Some(error), false);
                None
            }
        }
    }

    /// The history stays as it was. That ends the run only if it is known not to fit.
    pub(super) fn give_up_compaction(&mut self, cause: &str, step: &mut Step) -> Option<RunNotice> {
        self.round = Round::Idle;
        self.emit(Event::CompactionEnd { success: false, error: Some(cause.into()) }, step);
        let overflow = self.context_usage.overflow.as_ref()?;
        Some(RunNotice::Failed(format!("{overflow} Compacting the history failed too: {cause}")))
    }

    pub(super) fn note_reply_size(&mut self, usage: Usage) {
        let counted = (usage.prompt_tokens > 0).then(|| (usage.total().unsigned_abs(), self.transcript.history.bytes));
        self.context_usage = ContextUsage { counted, ..ContextUsage::default() };
    }

    /// A refusal or a failed try does not carry over to the next run.
    pub(super) fn forget_overflow(&mut self) {
        self.context_usage = ContextUsage { counted: self.context_usage.counted, ..ContextUsage::default() };
    }

    fn ask_for_summary(&mut self, compaction: Compaction, step: &mut Step) {
        let request = compaction.plan.request(self.row.model.clone(), compaction.room);
        self.round = Round::Compacting(Box::new(Compaction { text: String::new(), ..compaction }));
        self.order(RunOrder::CallModel(Arc::new(request)), step);
    }

    fn estimated_tokens(&self) -> u64 {
        let bytes = self.transcript.history.bytes;
        let (tokens, uncounted) = match self.context_usage.counted {
            Some((tokens, bytes_then)) => (tokens, bytes.saturating_sub(bytes_then)),
            None => (0, bytes + self.system.len()),
        };
        tokens.saturating_add((uncounted / BYTES_PER_TOKEN) as u64)
    }
}
