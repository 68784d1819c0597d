//! The agents: the main one, and the types of child that it can spawn.

pub(crate) mod codex_file;
pub(crate) mod file;
mod front_matter;
pub(crate) mod local;
mod project;
mod prompt;
#[cfg(test)]
mod tests;
mod tool_list;

use entity::agent::{Definition, Worktree};
use entity::warning::{Cause, Warning};
use protocol::text::headline;
use protocol::{Error, Refusal, wire};
use workspace::tools::ToolEffect;

pub(crate) use self::project::{Project, ProjectLoader};
pub(crate) use self::prompt::SharedPrompt;
use crate::tools::{self, subagent};

const READING: &[&str] = &["read_file", "glob_search", "grep_search", "ask_user_questions"];
const CHANGING: &[&str] = &["write_file", "edit_file", "shell"];

const MAIN_PROMPT: &str = "\
You are Midcourse, a software engineering agent. You work in the user's workspace through your tools; paths are \
relative to it. Look before you change anything, keep changes to what was asked, and say plainly what you did and \
what you could not do.

You can start subagents, which work in the background while you carry on. Use them for work that is separable, or \
that would fill your context with detail you need only the conclusion of. A subagent sees nothing of this \
conversation, so give it a complete task. Start independent ones in the same reply. If one is heading the wrong way, \
or the user changes course, correct it at once with subagent_followup instead of waiting for it. Every report reaches \
you exactly once, by itself, so do not poll.

The agent types are:";

const CHILD_PROMPT: &str = "\
You are a subagent working on one task for a parent agent, in a workspace that you may share with others; paths are \
relative to it. The parent reads only your final message, so make that complete and concise. A later message may \
correct your task: follow the latest.";

const WORKTREE_PROMPT: &str = "\
Your workspace is a Git worktree of your own, with a branch of its own: stay on it. You may commit, and whatever you \
leave uncommitted is committed for you when you finish. You cannot change other branches or use the stash. Git's \
error about packed-refs.lock is harmless. What is in ignored folders such as node_modules is linked to the main \
checkout and read-only: to install afresh, remove the folder first.";

/// Skipped files that the refusal of an unknown type mentions.
const QUOTED_WARNINGS: usize = 5;
const MAX_NAME_CHARS: usize = 64;
/// Every type's description is in every request of the parent.
const DESCRIPTION_CHARS: usize = 1_024;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AgentType {
    pub description: String,
    pub definition: Definition,
    /// If absent, the parent's.
    pub model: Option<String>,
    pub wants_worktree: bool,
}

pub(crate) struct AgentTypes {
    all: Vec<AgentType>,
    /// What was skipped or cut, each with the cause, and the models that are not configured.
    pub warnings: Vec<Warning>,
    /// Whether the project's own files, which can replace any type, have yet to be read through an executor.
    pub lacks_project: bool,
}

impl AgentTypes {
    pub fn built_in() -> Self {
        Self::built_in_where(false)
    }

    fn built_in_where(sandboxed: bool) -> Self {
        let mut reviewer = AgentType::new(
            "reviewer",
            "Reviews code or a change for faults. Changes nothing.",
            "Review what you are pointed at. Report real faults first, each with its path, line and consequence. Say so if you find none.",
            &[READING, &["shell"]],
        );
        reviewer.make_read_only(sandboxed);
        let all = vec![
            AgentType::new(
                "researcher",
                "Searches and reads the workspace to answer a question. Changes nothing.",
                "Find the answer by searching and reading. Cite paths and lines, and keep what you saw apart from what you infer.",
                &[READING],
            ),
            reviewer,
            AgentType::new(
                "coder",
                "Edits files and runs commands to carry out a change.",
                "Make the change in the style of the code around it, and run the checks that cover it. Report what you changed and what the checks said.",
                &[READING, CHANGING, &[workspace::mcp::names::ALL]],
            ),
        ];
        Self { all, warnings: Vec::new(), lacks_project: false }
    }

    pub fn find(&self, name: &str) -> Result<&AgentType, Error> {
        self.all.iter().find(|known| known.is_named(name)).ok_or_else(|| {
            let known: Vec<_> = self.all.iter().map(AgentType::name).collect();
            let name = headline(name, 80);
            let mut reason = format!("There is no agent type `{name}`. Use one of: {}.", known.join(", "));
            reason.extend(self.warnings.iter().take(QUOTED_WARNINGS).map(|warning| format!(" {}", warning.text())));
            Refusal::UnknownAgentType.because(reason)
        })
    }

    pub fn list(&self) -> Vec<wire::AgentType> {
        let view = |AgentType { description, definition, model, .. }: &AgentType| wire::AgentType {
            name: definition.agent_type.clone(),
            description: description.clone(),
            tools: definition.tools.clone(),
            model_name: model.clone(),
        };
        self.all.iter().map(view).collect()
    }

    /// The agent of a parent. The types are listed in its prompt, so that its tools are the same everywhere.
    pub fn main_agent(&self) -> Definition {
        let types = self.all.iter().map(|each| format!("\n- {}: {}", each.definition.agent_type, each.description));
        Definition {
            agent_type: "main".into(),
            prompt: std::iter::once(MAIN_PROMPT.to_owned()).chain(types).collect(),
            tools: tools::names(&[READING, CHANGING, &subagent::names(), &["apply_changes"]]),
            ..Definition::default()
        }
    }
}

impl AgentType {
    fn new(name: &str, description: &str, role: &str, tools: &[&[&str]]) -> Self {
        let definition = Definition {
            agent_type: name.into(),
            prompt: format!("{CHILD_PROMPT}\n\n{role}"),
            tools: tools::names(tools),
            ..Definition::default()
        };
        Self { description: description.into(), definition, model: None, wants_worktree: false }
    }

    fn from_file(name: &str, description: &str, role: &str) -> Result<Self, Cause> {
        if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
            return Err(Cause::BadName { limit: MAX_NAME_CHARS });
        }
        Ok(Self::new(name, &headline(description, DESCRIPTION_CHARS), role, &[]))
    }

    /// Only the sandbox can keep commands from changing anything, and nothing can keep an MCP tool from it.
    fn make_read_only(&mut self, sandboxed: bool) {
        let definition = &mut self.definition;
        let runs_commands = |tool: &String| matches!(tools::effect(tool), Some(ToolEffect::RunsCommand(_)));
        definition.tools.retain(|tool| tools::only_reads(tool) || (sandboxed && runs_commands(tool)));
        definition.restrictions.read_only = true;
    }

    pub fn move_to(&mut self, worktree: Box<Worktree>) {
        self.definition.prompt.extend(["\n\n", WORKTREE_PROMPT]);
        self.definition.restrictions.worktree = Some(worktree);
    }

    fn name(&self) -> &str {
        &self.definition.agent_type
    }

    fn is_named(&self, name: &str) -> bool {
        self.name().chars().flat_map(char::to_lowercase).eq(name.trim().chars().flat_map(char::to_lowercase))
    }
}
