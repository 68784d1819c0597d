//! Sessions. Their decisions are synchronous functions from state and input to a `Step`; thin actors carry steps out.

mod actor;
mod child;
mod conversation;
mod journal;
mod outcome;
mod parent;
#[cfg(test)]
mod simulation;
mod step;
mod tree;

pub(crate) use actor::{Heard, Home, ParentSession, tree};
pub(crate) use conversation::{Reply, title_from, whole_rounds};
pub(crate) use journal::{Cue, Hold, Journal};
pub(crate) use parent::{Command, Visit};
pub(crate) use step::{Responder, RunId, Stimulus};
pub(crate) use tree::{Surroundings, Tree};
