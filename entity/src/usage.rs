//! Token counts, as they add up over calls, runs and sessions.

use std::ops::AddAssign;

use sea_orm::FromJsonQueryResult;
use serde::{Deserialize, Serialize};

/// Tokens spent. `cached_tokens` is the part of `prompt_tokens` that came from the provider's cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, FromJsonQueryResult)]
#[serde(default)]
pub struct Usage {
    pub prompt_tokens: i64,
    pub completion_tokens: i64,
    pub cached_tokens: i64,
    /// The part of `prompt_tokens` that was written to the provider's cache, which can have a price of its own.
    pub cache_write_tokens: i64,
    /// In billionths of the currency that the model's prices are in, so that sums are exact. 0 without prices.
    pub cost_nanos: i64,
}

impl Usage {
    pub fn total(&self) -> i64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

impl AddAssign for Usage {
    // Saturating, since the counts come from outside.
    fn add_assign(&mut self, other: Self) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.cost_nanos = self.cost_nanos.saturating_add(other.cost_nanos);
    }
}
