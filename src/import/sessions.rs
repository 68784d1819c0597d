//! Turns a Mao session into ours, and decides where it works and what it may do there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use entity::{ExecutionMode, PermissionLevel, Phase, SessionType, Status, session};
use serde::Serialize;

use super::Import;
use super::row::Row;
use super::survey::{Outline, Tree};

pub const COLUMNS: &[&str] = &[
    "user_id",
    "title",
    "session_type",
    "parent_session_id",
    "phase",
    "deleted",
    "execution_mode",
    "permission_level",
    "workspace",
    "created_at",
    "updated_at",
];
const MAX_FOLDER_NAME_BYTES: usize = 200;

#[derive(Serialize)]
pub struct OldSession {
    pub kind: SessionType,
    pub parent: Option<i64>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    title: String,
    /// `Running` stands for every active phase.
    phase: Phase,
    mode: ExecutionMode,
    level: PermissionLevel,
    workspace: String,
}

impl OldSession {
    pub fn read(row: &Row) -> Self {
        let kind = row.named("session_type").unwrap_or(SessionType::Normal);
        let created_at = row.time("created_at").or(row.time("updated_at")).unwrap_or_default();
        Self {
            kind,
            parent: row.integer("parent_session_id").filter(|_| kind != SessionType::Normal),
            created_at,
            updated_at: row.time("updated_at").unwrap_or(created_at),
            title: row.string("title").unwrap_or_default(),
            phase: match (row.string("phase"), row.named("phase")) {
                (None, _) => Phase::Idle,
                (_, None | Some(Phase::WaitingApproval)) => Phase::Running,
                (_, Some(phase)) => phase,
            },
            mode: row.named("execution_mode").unwrap_or_default(),
            level: row.named("permission_level").unwrap_or(PermissionLevel::ReadOnly),
            workspace: row.string("workspace").unwrap_or_default(),
        }
    }

    pub fn relative(&self, path: &str) -> String {
        let inside =
            path.strip_prefix(self.workspace.trim_end_matches(['/', '\\'])).filter(|_| !self.workspace.is_empty());
        inside.and_then(|rest| rest.strip_prefix(['/', '\\'])).unwrap_or(path).into()
    }
}

impl Outline {
    /// Whether its run was under way when Mao's database was read.
    pub fn is_unfinished(&self) -> bool {
        self.old_phase() == Phase::Running
    }

    /// The nearest of the built-in types. One that is unknown gets the one that can do least.
    pub fn built_in_type(&self) -> &'static str {
        let named = self.executions.iter().rev().find_map(|execution| execution.agent_type.as_deref());
        match named.unwrap_or_default().trim().to_lowercase().as_str() {
            "coder" | "worker" => "coder",
            "reviewer" => "reviewer",
            _ => "researcher",
        }
    }

    fn phase(&self) -> Phase {
        if self.is_unfinished() { Status::Failed.into() } else { self.old_phase() }
    }

    /// Mao does not always keep a child's phase, but does keep its executions' statuses.
    fn old_phase(&self) -> Phase {
        self.executions.last().map_or(self.session.phase, |execution| execution.status.into())
    }
}

impl Import {
    /// The tree's sessions, the parent first.
    pub(super) fn sessions(&self, tree: &Tree) -> Result<Vec<session::Model>> {
        let Outline { id, top, session: old, .. } = &tree.parent;
        let parent = session::Model {
            id: self.numbering.session(*id),
            user_id: tree.owner.id,
            session_type: old.kind,
            // Side tasks do not nest here, so that of a side task goes to the conversation.
            parent_session_id: (id != top).then(|| self.numbering.session(*top)),
            title: old.title.clone(),
            execution_mode: old.mode,
            permission_level: match (old.mode, old.level) {
                (ExecutionMode::Cloud, PermissionLevel::Full) => PermissionLevel::ReadWrite,
                (_, level) => level,
            },
            workspace: match old.mode {
                ExecutionMode::Cloud => self.server_folder(tree)?.to_string_lossy().into(),
                ExecutionMode::Local => old.workspace.clone(),
            },
            model: String::new(),
            token_budget: None,
            executor: None,
            grants: Default::default(),
            phase: tree.parent.phase(),
            run: None,
            attempts: 0,
            usage: Default::default(),
            created_at: old.created_at,
            updated_at: old.updated_at,
        };
        let child = |child: &Outline| {
            let (id, old) = (self.numbering.session(child.id), &child.session);
            let row = parent.new_related(id, SessionType::Subagent, old.title.clone(), old.created_at);
            session::Model { phase: child.phase(), updated_at: old.updated_at, ..row }
        };
        Ok(std::iter::once(parent.clone()).chain(tree.children.iter().map(child)).collect())
    }

    /// Only an admin keeps a folder of the server's. Other sessions get a managed one, named after the old path so
    /// that those that shared a folder still do.
    fn server_folder(&self, tree: &Tree) -> Result<PathBuf> {
        let old = &tree.parent.session.workspace;
        let may_keep = tree.owner.is_admin && Path::new(old).is_absolute();
        let kept = may_keep.then(|| Path::new(old).canonicalize().ok()).flatten();
        if let Some(folder) = kept.filter(|folder| folder.is_dir() && !self.data_dir.starts_with(folder)) {
            return Ok(folder);
        }

        let words: Vec<_> =
            old.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let name = match words.is_empty() || old.len() > MAX_FOLDER_NAME_BYTES {
            true => self.numbering.session(tree.parent.top).to_string(),
            false => format!("mao-{}", words.join("-")),
        };
        let folder = self.data_dir.join("workspaces").join(tree.owner.id.to_string()).join(name);
        if !self.dry_run {
            std::fs::create_dir_all(&folder).with_context(|| format!("Cannot make {}", folder.display()))?;
        }
        Ok(folder)
    }
}
