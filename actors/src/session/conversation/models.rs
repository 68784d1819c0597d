//! Changes a session's model, and says when its client has yet to bring it.

use entity::warning::Warning;
use protocol::Error;

use super::Conversation;
use super::compaction::ContextUsage;
use crate::session::step::Step;

impl Conversation {
    pub fn change_model(&mut self, model: String) -> Result<(), Error> {
        if model != self.row.model {
            if self.run().is_some() {
                let reason = "The model can be changed only between runs. Wait for this one, or stop it.";
                return Err(Error::Conflict(reason.into()));
            }
            // Another model counts other tokens.
            (self.row.model, self.context_usage) = (model, ContextUsage::default());
        }
        Ok(())
    }

    pub(super) fn warn_if_models_are_awaited(&mut self, step: &mut Step) {
        if self.tree.awaits_models() {
            self.warn_once(&[Warning::AwaitedModel { model: self.row.model.clone() }], step);
        }
    }
}
