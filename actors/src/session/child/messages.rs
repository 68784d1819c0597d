//! What a parent and a child send each other.

use entity::rewind::RewindScope;
use entity::session::StopRequest;
use entity::{Initiator, InvocationType, TaskId, execution, message};
use protocol::Error;
use store::Task;

use crate::session::outcome::Progress;
use crate::session::parent::{RequestId, SessionCommand};
use crate::session::step::SessionInput;
pub(crate) use crate::tools::subagent::FollowupMode;

pub(crate) enum ChildInput {
    Own(SessionInput),
    Followup(Followup),
    Cancel(Cancel),
    /// The rewind that the child asked for is over, and these files are back as they were.
    Rewound(Vec<String>),
    /// For its inbox. The parent has stored it.
    Notice(Box<message::Model>),
    Command(SessionCommand),
}

/// What a child is to do next, its first task included. It is answered with `Started`, `Hinted` or `Refused`.
#[derive(Debug)]
pub(crate) struct Followup {
    pub request: RequestId,
    pub invocation: InvocationType,
    pub mode: FollowupMode,
    pub task: String,
    pub by: Initiator,
    pub call_id: Option<String>,
}

pub(crate) struct Cancel {
    /// Without one, whatever the child is doing.
    pub first_task: Option<TaskId>,
    pub stop: StopRequest,
}

#[derive(Debug)]
pub(crate) enum ChildReport {
    Started {
        followup: Followup,
        running: RunningTask,
        corrected: bool,
    },
    Hinted(Followup, TaskId),
    Refused(RequestId, Error),
    /// No run of the child is at work. It waits for `Rewound`.
    RewindWanted(RewindScope),
    Finished(Task),
}

/// An execution under way, as its parent sees it.
#[derive(Debug)]
pub(crate) struct RunningTask {
    pub row: execution::Model,
    pub progress: Progress,
}
