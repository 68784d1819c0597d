//! A run that a client has asked for, and that only compacts the history.

use entity::run_error::RunErrorCode;
use entity::session::RequestedCompaction;
use protocol::Error;

use super::{Conversation, RunEnd, RunFailure};
use crate::session::step::Step;

impl Conversation {
    pub fn begin_compaction(&mut self, step: &mut Step) -> Result<(), Error> {
        if self.run().is_some() {
            return Err(Error::Conflict(
                "The history is compacted only between runs. Wait for this one, or stop it.".into(),
            ));
        }
        if !self.can_compact() {
            return Err(Error::Conflict("The history is too short for a summary to gain anything.".into()));
        }
        self.begin(None, step);
        if let Some(run) = &mut self.row.run {
            run.requested_compaction = Some(RequestedCompaction::Pending);
        }
        self.save(step);
        Ok(())
    }

    pub fn requested_compaction(&self) -> Option<RequestedCompaction> {
        self.row.run.as_ref()?.requested_compaction
    }

    /// Asks for the summary, or else says how the run ends.
    pub(in crate::session) fn advance_compaction(&mut self, postscript: String, step: &mut Step) -> Option<RunEnd> {
        if self.requested_compaction() == Some(RequestedCompaction::Done) {
            return Some(RunEnd::Completed);
        }
        if let Err(error) = self.may_ask_model() {
            return Some(RunEnd::Failed(error));
        }
        self.row.attempts += 1;
        self.save(step);
        let has_asked = self.compact_if_full(|| postscript, step);
        (!has_asked)
            .then(|| RunEnd::Failed(RunFailure::new(RunErrorCode::Compaction, "The history was not compacted.")))
    }

    pub(super) fn record_compaction(&mut self, step: &mut Step) {
        if let Some(requested) = self.row.run.as_mut().and_then(|run| run.requested_compaction.as_mut()) {
            *requested = RequestedCompaction::Done;
            self.save(step);
        }
    }
}
