//! The record of what a call changed, and the requests that read it and take it back where the tools run.

use entity::SessionId;
use entity::file_change::Versions;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::wire::FileChange;

/// The tool whose arguments are a [`ChangesRequest`], and whose result is a [`ChangesReply`]. No model is offered it.
pub const TOOL_NAME: &str = "midcourse_changes";

/// The most changes that one call records.
pub const MAX_RECORDED_CHANGES: usize = 20_000;

/// Names one call of a tool, the same before and after a crash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallKey {
    /// The root of the session's tree, whose folder keeps the contents.
    pub tree: SessionId,
    /// Unique in the tree.
    pub call: String,
}

/// For a call outside any session.
impl Default for CallKey {
    fn default() -> Self {
        Self { tree: SessionId(0), call: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedChange {
    /// Relative to the workspace.
    pub path: String,
    pub versions: Versions,
}

/// What is needed to take a call back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// In the order in which they happened, folders and ignored files too. A path comes twice only if someone else
    /// changed it in between.
    pub recorded: Vec<RecordedChange>,
    /// Why some changes are missing from `recorded`.
    pub incomplete: Option<String>,
    /// The workspace's Git `HEAD` when the call began.
    pub head: Option<String>,
    /// How many changed files the call's visible `changes` leave out.
    pub left_out: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangesRequest {
    Rewind(Rewind),
    /// A page of the files that `changes`, oldest first, leave changed, by path.
    NetChanges {
        changes: Vec<RecordedChange>,
        offset: usize,
        limit: usize,
    },
    /// What a call had changed when its result was lost. Safe to repeat.
    Recover {
        call: String,
    },
    /// Removes all that is kept for the tree.
    RemoveContents,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rewind {
    /// Unique in the tree. Repeating it finishes what a crash cut short, and gives the same reply.
    pub operation: String,
    pub direction: Direction,
    /// Oldest first, in either direction.
    pub changes: Vec<RecordedChange>,
    /// The [`Record::head`] of the first of them.
    pub head: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Undo,
    Redo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangesReply {
    Rewound(Rewound),
    NetChanges(NetChanges),
    /// As a call's result would have had them.
    Recovered {
        changes: Vec<FileChange>,
        record: Record,
    },
    Removed,
}

/// What a rewind, an undo or a redo did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Rewound {
    /// The files that are now as they were.
    pub rewound: Vec<String>,
    /// The files that were left as they are.
    pub not_rewound: Vec<NotRewound>,
    /// Git's `HEAD` has moved since the changes began. Commits are not taken back.
    pub head_moved: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct NotRewound {
    pub path: String,
    pub reason: NotRewoundReason,
    /// The reason in English.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum NotRewoundReason {
    #[error("Someone else has changed it since, and the two changes cannot be merged.")]
    ChangedSince,
    #[error("The change could be another call's.")]
    Uncertain,
    #[error("It is larger than max_undo_file_bytes, so its content was not kept.")]
    Oversized,
    #[error("Its content is no longer kept: it is older than undo_days, or was lost.")]
    ContentMissing,
    #[error("A link, a file or a folder that someone else made is in its way.")]
    PathBlocked,
    #[error("It cannot be read or written.")]
    WriteFailed,
    #[error("The change was made by a version of Midcourse that kept no contents.")]
    NotRecorded,
}

impl NotRewound {
    pub fn new(path: impl Into<String>, reason: NotRewoundReason) -> Self {
        Self { path: path.into(), reason, message: reason.to_string() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NetChanges {
    pub files: Vec<NetChange>,
    /// On all pages.
    pub total: usize,
}

/// What a series of changes did to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NetChange {
    #[serde(flatten)]
    pub change: FileChange,
    /// Where the same content was before. That path is not listed as deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// It has no patch, as it is not text.
    pub binary: bool,
    /// It has no patch, as it is too large.
    pub oversized: bool,
    /// It has no patch, as its content is no longer kept.
    pub content_missing: bool,
    /// Some of the change could be someone else's.
    pub uncertain: bool,
}

/// A page of the files that a task or a tree has changed, by path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChangesPage {
    pub files: Vec<NetChange>,
    /// On all pages.
    pub total: usize,
    /// Null on the last page.
    pub next_offset: Option<usize>,
    /// How many more files were changed by a version of Midcourse that kept no contents. Their messages list them.
    pub not_recorded: usize,
    /// Why some of the task's changes are not known.
    pub incomplete: Option<String>,
}
