//! Applies, reviews and takes back an agent's changes on a server, and says in words what happened.

use actors::Error;
use actors::wire::{Execution, MessagePage, Role, SessionId};
use protocol::changes::NotRewound;
use serde::Deserialize;
use serde_json::Value;

use crate::remote::Remote;
use crate::text;

#[derive(Clone, Copy)]
pub enum Direction {
    Undo,
    Redo,
}

/// What an undo, a redo or a rewind did.
pub struct Report {
    pub text: String,
    /// No file had to be left as it is.
    pub is_complete: bool,
}

/// The reply to an undo or a redo, and the part of a tool's reply that tells of its rewind.
#[derive(Deserialize)]
pub struct RewindReply {
    rewound: Vec<String>,
    not_rewound: Vec<NotRewound>,
    #[serde(default)]
    rewound_left_out: usize,
    #[serde(default)]
    not_rewound_left_out: usize,
    #[serde(default)]
    head_moved: bool,
    rewind_error: Option<String>,
}

impl Direction {
    fn route(self) -> &'static str {
        match self {
            Self::Undo => "undo",
            Self::Redo => "redo",
        }
    }
}

pub async fn apply(remote: &Remote, task: &Execution) -> Result<String, Error> {
    let _: Value = remote.trigger(&task_route(task, "apply")).await?;
    Ok(format!("Applied the work of task {}. Nothing is committed.", task.id))
}

pub async fn take_back_task(remote: &Remote, task: &Execution, direction: Direction) -> Result<Report, Error> {
    Ok(report(remote.trigger(&task_route(task, direction.route())).await?, direction))
}

/// The session's latest turn. Where a program is the parent there are no turns, so there its latest task.
pub async fn take_back_latest(remote: &Remote, session: SessionId, direction: Direction) -> Result<Report, Error> {
    let page: MessagePage = remote.get(&format!("/sessions/{session}/messages?roundLimit=1")).await?;
    if !page.has_more && page.messages.iter().all(|message| message.role != Role::User) {
        let tasks: Vec<Execution> = remote.get(&format!("/sessions/{session}/executions")).await?;
        if let Some(task) = tasks.last() {
            return take_back_task(remote, task, direction).await;
        }
    }
    Ok(report(remote.trigger(&format!("/sessions/{session}/{}", direction.route())).await?, direction))
}

pub fn report(reply: RewindReply, direction: Direction) -> Report {
    let verb = match direction {
        Direction::Undo => "Took back",
        Direction::Redo => "Redid",
    };
    let mut lines = vec![match (&reply.rewind_error, reply.rewound.len() + reply.rewound_left_out) {
        (Some(error), _) => text::one_line(&format!("The changes could not be taken back. {error}")),
        (None, 0) => "No file was changed.".into(),
        (None, count) => format!("{verb} the changes to {}:", text::count(count, "file")),
    }];
    lines.extend(reply.rewound.iter().map(|path| format!("  {}", text::one_line(path))));
    if reply.rewound_left_out > 0 {
        lines.push(format!("  and {} more", reply.rewound_left_out));
    }
    for NotRewound { path, message, .. } in &reply.not_rewound {
        lines.push(text::one_line(&format!("Left {path} as it is. {message}")));
    }
    if reply.not_rewound_left_out > 0 {
        lines.push(format!("Left {} more as they are.", reply.not_rewound_left_out));
    }
    if reply.head_moved {
        lines.push("Git's HEAD has moved since, and commits are not taken back.".into());
    }
    Report { text: lines.join("\n"), is_complete: reply.not_rewound.is_empty() && reply.rewind_error.is_none() }
}

fn task_route(task: &Execution, action: &str) -> String {
    format!("/sessions/{}/executions/{}/{action}", task.parent_session_id, task.id)
}
