//! The agent that a session runs, fixed when the session first works.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use sea_orm::FromJsonQueryResult;
use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};

use crate::SessionId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DeriveEntityModel)]
#[sea_orm(table_name = "agent")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub session_id: SessionId,
    pub definition: Definition,
}

/// All that makes an agent behave as it does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJsonQueryResult)]
#[serde(default)]
pub struct Definition {
    pub agent_type: String,
    pub prompt: String,
    /// What the agent was granted. The tools that accompany these are added when it is loaded.
    pub tools: Vec<String>,
    /// As their servers listed them when the session, or its parent, was made.
    pub mcp_tools: Vec<Arc<McpTool>>,
    /// A limit of the agent's own, which the server's limit still caps.
    pub max_rounds: Option<u32>,
    /// In place of its model's own.
    pub reasoning_effort: Option<String>,
    /// MCP tools that the agent does not get, although `tools` covers them.
    pub disallowed_tools: Vec<String>,
    #[serde(rename = "bounds")]
    pub restrictions: AgentRestrictions,
    /// The part of a parent's prompt that comes from the project, which its children get too.
    pub instructions: String,
    /// Of a parent, for the prompts of its children.
    pub environment: Option<Box<Environment>>,
    /// Of a parent: what its MCP servers say about their tools, by the server's name.
    pub mcp_instructions: BTreeMap<String, String>,
    /// Set until a parent first works. Its prompt is then made again, with what the project's files say.
    pub is_provisional: bool,
}

/// Where a parent worked when it started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// The workspace's real path.
    pub folder: String,
    pub system: String,
    pub shell: String,
    /// Absent outside a Git repository.
    pub checkout: Option<Checkout>,
    /// What the sandbox allows, in words for a model.
    pub sandbox: String,
}

/// The state of a Git checkout. Each part is absent if it could not be found out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkout {
    pub branch: Option<String>,
    pub has_uncommitted_work: Option<bool>,
}

/// What an agent's commands cannot do at any permission level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentRestrictions {
    /// They always run in the sandbox, and cannot write in the workspace.
    pub read_only: bool,
    /// They run in the sandbox wherever it is enforced, which keeps them out of the parent's checkout.
    pub worktree: Option<Box<Worktree>>,
    /// Unless this is empty, each matches one of these patterns, such as `git diff:*`.
    pub commands: Vec<String>,
}

/// A child's own Git worktree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub folder: PathBuf,
    /// Where the workspace lies in a checkout. Empty if it is the root.
    pub subfolder: PathBuf,
    pub branch: String,
    /// The commit that the branch started from.
    pub base: String,
    /// The root of the parent's checkout.
    pub checkout: PathBuf,
    /// The repository's `.git` folder.
    pub shared: PathBuf,
    /// What else its commands may read: the parent's ignored folders, and the object stores that the repository borrows.
    #[serde(default)]
    pub readable: Vec<PathBuf>,
}

/// A tool of an MCP server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct McpTool {
    /// What the model calls it.
    pub name: String,
    pub server: String,
    /// What its server calls it.
    pub tool: String,
    pub description: String,
    pub parameters: Json,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
