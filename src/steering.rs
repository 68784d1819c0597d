//! Applies, reviews and takes back an agent's changes on a server, and says in words what happened.

use actors::Error;
use actors::wire::{Execution, MessagePage, Role, SessionId};
use protocol::changes::{NotRewound, Rewound};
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
    Ok(report(&remote.trigger(&task_route(task, direction.route())).await?, direction))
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
    Ok(report(&remote.trigger(&format!("/sessions/{session}/{}", direction.route())).await?, direction))
}

/// Reads `rewound` and `not_rewound` in a reply.
pub fn report(reply: &Value, direction: Direction) -> Report {
    let Rewound { rewound, not_rewound, head_moved } = Rewound::deserialize(reply).unwrap_or_default();
    let verb = match direction {
        Direction::Undo => "Took back",
        Direction::Redo => "Redid",
    };
    let mut lines = vec![match rewound.len() {
        0 => "No file was changed.".into(),
        count => format!("{verb} the changes to {}:", text::count(count, "file")),
    }];
    lines.extend(rewound.iter().map(|path| format!("  {}", text::one_line(path))));
    for NotRewound { path, message, .. } in &not_rewound {
        lines.push(text::one_line(&format!("Left {path} as it is. {message}")));
    }
    if head_moved {
        lines.push("Git's HEAD has moved since, and commits are not taken back.".into());
    }
    Report { text: lines.join("\n"), is_complete: not_rewound.is_empty() }
}

fn task_route(task: &Execution, action: &str) -> String {
    format!("/sessions/{}/executions/{}/{action}", task.parent_session_id, task.id)
}
