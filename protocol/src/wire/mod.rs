//! What clients send and receive. The names follow Mao's protocol, so the mixed key styles are deliberate.

mod activity;
mod audit;
mod events;
mod frames;
mod from_rows;
pub mod grown;
mod prompts;
mod requests;
mod review;
mod views;

pub use activity::*;
pub use audit::*;
pub use entity::execution::BranchState;
pub use entity::metadata::CallStatus;
pub use entity::run_error::{Advice, RunError, RunErrorCode};
pub use entity::{
    ChangeType, DeliveryStatus, EndReason, ExecutionMode, Initiator, InvocationType, MessageId, PermissionLevel, Phase,
    Role, SessionId, SessionType, Status, TaskId, TokenId, UserId,
};
pub use events::*;
pub use frames::*;
pub use prompts::*;
pub use requests::*;
pub use review::*;
pub use views::*;
