//! Sessions. Their decisions are synchronous functions from state and input to a `Step`; thin actors carry steps out.

mod actor;
mod child;
mod conversation;
mod delivery;
mod outcome;
mod parent;
#[cfg(test)]
mod simulation;
mod step;

pub(crate) use actor::{AtRest, ParentSession, Route, TreeContext, tree};
pub(crate) use conversation::{PromptAnswer, title_from, whole_rounds};
pub(crate) use delivery::ReplyLimit;
pub(crate) use parent::{CallOptions, ChangesCommand, Command, SessionCommand, WorktreeAction};
pub(crate) use step::Responder;
