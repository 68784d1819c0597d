//! What a provider has shown about a model, which nobody then has to configure. It lasts until the process ends.

use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Facts {
    pub has_asked_for_list: bool,
    /// The context window in the provider's list of models.
    pub listed_window: Option<u64>,
    /// The context window that an overflow error has named.
    pub reported_window: Option<u64>,
    pub limits: RequestLimits,
}

/// What changes how a request is written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RequestLimits {
    pub max_tokens: Option<u32>,
    pub wants_alternating_roles: bool,
    /// Whether every reply must have `reasoning_content`, or none may.
    pub wants_reasoning_content: Option<bool>,
    pub refuses_reasoning_summaries: bool,
    pub refuses_encrypted_reasoning: bool,
}

// The standard mutex, since parking_lot's would cost the released `Model` its unwind safety.
#[derive(Clone, Default)]
pub(crate) struct Learned(Arc<Mutex<Facts>>);

impl Learned {
    pub fn get(&self) -> Facts {
        self.update(|facts| *facts)
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Facts) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
