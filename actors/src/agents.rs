//! The agents: the main one, and the types of child that it can spawn.

use entity::agent::Definition;

use crate::tools::{self, subagent};
use crate::{Error, Refusal, wire};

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

pub(crate) struct AgentType {
    pub description: String,
    pub definition: Definition,
}

pub(crate) struct AgentTypes(Vec<AgentType>);

impl AgentTypes {
    pub fn built_in() -> Self {
        Self(vec![
            AgentType::new(
                "researcher",
                "Searches and reads the workspace to answer a question. Changes nothing.",
                "Find the answer by searching and reading. Cite paths and lines, and keep what you saw apart from what you infer.",
                &[READING],
            ),
            AgentType::new(
                "reviewer",
                "Reviews code or a change for faults. Changes nothing.",
                "Review what you are pointed at. Report real faults first, each with its path, line and consequence. Say so if you find none.",
                &[READING],
            ),
            AgentType::new(
                "coder",
                "Edits files and runs commands to carry out a change.",
                "Make the change in the style of the code around it, and run the checks that cover it. Report what you changed and what the checks said.",
                &[READING, CHANGING],
            ),
        ])
    }

    pub fn find(&self, name: &str) -> Result<&AgentType, Error> {
        let named = |known: &&AgentType| known.definition.agent_type.eq_ignore_ascii_case(name.trim());
        self.0.iter().find(named).ok_or_else(|| {
            let known: Vec<_> = self.0.iter().map(|known| known.definition.agent_type.as_str()).collect();
            let name = crate::text::headline(name, 80);
            Refusal::UnknownAgentType
                .because(format!("There is no agent type `{name}`. Use one of: {}.", known.join(", ")))
        })
    }

    pub fn list(&self) -> Vec<wire::AgentType> {
        let view = |AgentType { description, definition }: &AgentType| wire::AgentType {
            name: definition.agent_type.clone(),
            description: description.clone(),
            tools: definition.tools.clone(),
        };
        self.0.iter().map(view).collect()
    }

    /// The agent of a parent. The types are listed in its prompt, so that its tools are the same everywhere.
    pub fn main_agent(&self) -> Definition {
        let types = self.0.iter().map(|each| format!("\n- {}: {}", each.definition.agent_type, each.description));
        Definition {
            agent_type: "main".into(),
            prompt: std::iter::once(MAIN_PROMPT.to_owned()).chain(types).collect(),
            tools: tools::names(&[READING, CHANGING, &subagent::NAMES]),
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
        Self { description: description.into(), definition }
    }
}
