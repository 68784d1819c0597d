//! The tools that a model can call.

pub(crate) mod arguments;
pub(crate) mod workspace;
