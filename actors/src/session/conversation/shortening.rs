//! Sends a message that cannot fit the model's context as its head and tail. The transcript keeps it whole.

use entity::metadata::LeftOut;
use protocol::content::BYTES_PER_TOKEN;
use protocol::text::fair_share;

use super::Conversation;
use crate::session::step::Step;

/// What a message that is too long may still fill of the window. It leaves room for text with few bytes to the token.
const KEPT_PERCENT: usize = 40;
const FEWEST_KEPT_BYTES: usize = 2_000;

impl Conversation {
    /// Shortens the messages if one of them alone fills more than this share of the window.
    pub(super) fn shorten_what_exceeds(&mut self, percent: usize, step: &mut Step) -> bool {
        let (Some(window), history) = (self.window_bytes(), &self.transcript.history) else { return false };
        let limit = window / 100 * percent;
        let has_one = history.bytes > limit && history.items.iter().any(|item| item.entry.bytes() > limit);
        has_one && self.shorten((window / 100 * KEPT_PERCENT).max(FEWEST_KEPT_BYTES), step)
    }

    /// Shortens the longest messages until the history is half as long, but none to a small part of the window.
    pub(super) fn shorten_by_half(&mut self, step: &mut Step) -> bool {
        let history = &self.transcript.history;
        let share = fair_share(history.items.iter().map(|item| item.entry.bytes()).collect(), history.bytes / 2);
        self.shorten(share.max(self.window_bytes().unwrap_or(0) / 16).max(FEWEST_KEPT_BYTES), step)
    }

    /// The model's context window as bytes of text, if it is known.
    pub(super) fn window_bytes(&self) -> Option<usize> {
        let tokens = self.tree.model(&self.row.model)?.known_context_window()?;
        Some(usize::try_from(tokens).unwrap_or(usize::MAX).saturating_mul(BYTES_PER_TOKEN))
    }

    /// False if that would gain next to nothing, so that trying again must come to an end.
    fn shorten(&mut self, max_bytes: usize, step: &mut Step) -> bool {
        let gains = self.transcript.history.gains_from_shortening(max_bytes);
        if gains {
            let warning = format!(
                "A message is too long for the model's context window. Of each message so far that has over {max_bytes} \
                 bytes, the model gets only the start and the end. Put long text in a file, which it can read in parts."
            );
            self.leave_out(LeftOut::Middle { max_bytes }, warning, step);
        }
        gains
    }
}
