//! Completes a system prompt with what is particular to one session. Only text is put together here, so that a spawn
//! waits for no file and no Git.

use std::collections::BTreeMap;

use entity::agent::{AgentRestrictions, Checkout, Definition, Environment};
use entity::{ExecutionMode, PermissionLevel, SessionType, session};
use workspace::tools::ToolEffect;

use crate::tools;

/// What a parent's prompt and those of its children have in common. It is read once, and stored with the parent.
#[derive(Clone, Default)]
pub(crate) struct SharedPrompt {
    /// Ready to be appended to a prompt. Empty if there are none.
    pub instructions: String,
    /// Absent if the workspace could not be read, and in a session of release 0.1.0.
    pub environment: Option<Box<Environment>>,
    pub mcp_instructions: BTreeMap<String, String>,
}

impl SharedPrompt {
    pub fn take_from(parent: &mut Definition) -> Self {
        Self {
            instructions: std::mem::take(&mut parent.instructions),
            environment: parent.environment.take(),
            mcp_instructions: std::mem::take(&mut parent.mcp_instructions),
        }
    }

    pub fn stored_in(&self, parent: Definition) -> Definition {
        let Self { instructions, environment, mcp_instructions } = self.clone();
        Definition { instructions, environment, mcp_instructions, ..parent }
    }

    /// `row` is the session as it starts. What differs between sessions comes last, so that providers cache the rest.
    pub fn complete(&self, agent: &mut Definition, row: &session::Model) {
        for (server, instructions) in &self.mcp_instructions {
            if agent.mcp_tools.iter().any(|tool| tool.server == *server) {
                agent.prompt += &format!("\n\nThe MCP server {server} says this about its tools:\n\n{instructions}");
            }
        }
        agent.prompt += &self.instructions;
        let facts = self.facts(agent, row);
        agent.prompt += "\n\nWhen this session started:";
        agent.prompt.extend(facts.into_iter().flatten().map(|fact| format!("\n- {fact}")));
    }

    fn facts(&self, agent: &Definition, row: &session::Model) -> [Option<String>; 6] {
        let (environment, worktree) = (self.environment.as_deref(), agent.restrictions.worktree.as_deref());
        let folder = environment.filter(|_| worktree.is_none()).map_or(&row.workspace, |found| &found.folder);
        let when = if row.session_type == SessionType::Subagent { ", when your parent started" } else { "" };
        let git = match worktree {
            Some(worktree) => Some(format!("Git: on the branch {}", worktree.branch)),
            None => environment.map(|found| format!("Git{when}: {}", describe_checkout(found.checkout.as_ref()))),
        };
        let has_shell = agent.tools.iter().any(|tool| matches!(tools::effect(tool), Some(ToolEffect::RunsCommand(_))));
        [
            (!folder.is_empty()).then(|| format!("Workspace: {folder}")),
            Some(format!("Date: {} (UTC)", row.updated_at.date_naive())),
            environment.map(|Environment { system, shell, .. }| format!("System: {system}, with the shell {shell}")),
            git,
            self.describe_commands(agent, row).filter(|_| has_shell),
            (row.permission_level == PermissionLevel::ReadOnly)
                .then(|| "The session is read-only: each write and command needs the user's approval.".into()),
        ]
    }

    fn describe_commands(&self, agent: &Definition, row: &session::Model) -> Option<String> {
        let AgentRestrictions { read_only, worktree, .. } = &agent.restrictions;
        let commands = match (row.permission_level, row.execution_mode) {
            (PermissionLevel::Full, _) if !read_only && worktree.is_none() => {
                "Commands run with no sandbox and no approval."
            }
            (_, ExecutionMode::Local) => "Commands run on the user's machine with no sandbox, once the user approves.",
            _ => &self.environment.as_ref()?.sandbox,
        };
        Some(format!("{commands}{}", if *read_only { " Yours cannot write in the workspace." } else { "" }))
    }
}

fn describe_checkout(checkout: Option<&Checkout>) -> String {
    let Some(Checkout { branch, has_uncommitted_work }) = checkout else { return "no repository was found".into() };
    let branch = branch.as_ref().map_or("no branch was found".into(), |branch| format!("on the branch {branch}"));
    let work = match has_uncommitted_work {
        Some(true) => "with uncommitted work",
        Some(false) => "with everything committed",
        None => "and `git status` gave no answer",
    };
    format!("{branch}, {work}")
}
