//! The real actors and a real store, with a mock model that answers on cue and a clock that moves when told to.

mod activity;
mod busy_providers;
mod compaction;
mod correction;
mod delivery;
mod endings;
mod executors;
mod failures;
mod lost_acknowledgements;
pub(crate) mod mock;
mod permissions;
mod recovery;
mod refusals;
mod repeats;
mod rewinds;
pub(crate) mod rig;
mod sizes;
mod steering;
mod subagents;
mod watching;
