//! One integer type per table, so that a task id cannot be passed as a session id.

use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, ToSchema, DeriveValueType)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

ids! {
    /// The id of a user.
    UserId,
    /// The id of a token, which is not the secret itself.
    TokenId,
    /// The id of a session.
    SessionId,
    /// The id of a message. It says nothing about the message's place in the history.
    MessageId,
    /// The id of an execution: the `task_id` of the subagent tools.
    TaskId,
    /// The id of a file change.
    ChangeId,
    /// The id of a change as it is recorded for a rewind.
    RecordedChangeId,
    /// The id of a rewind, an undo or a redo.
    RewindId,
}
