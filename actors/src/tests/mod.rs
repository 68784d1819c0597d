//! The real actors and a real store, with a mock model that answers on cue and a clock that moves when told to.

mod activity;
mod compaction;
mod correction;
mod delivery;
mod executors;
mod failures;
mod lost_acknowledgements;
pub(crate) mod mock;
mod permissions;
mod recovery;
mod repeats;
pub(crate) mod rig;
mod sizes;
mod subagents;
mod watching;
