//! An agent type from a Markdown file in Claude Code's format.

use std::num::NonZeroU32;

use super::{AgentType, CHANGING, READING, front_matter};
use crate::text::headline;
use crate::tools;

const MAX_NAME_CHARS: usize = 64;
/// Every type's description is in every request of the parent.
const DESCRIPTION_CHARS: usize = 1_024;
const MCP_PREFIX: &str = "mcp__";

/// Claude Code's names for our tools.
const ALIASES: [(&str, &str); 9] = [
    ("Read", "read_file"),
    ("Write", "write_file"),
    ("Edit", "edit_file"),
    ("MultiEdit", "edit_file"),
    ("Glob", "glob_search"),
    ("LS", "glob_search"),
    ("Grep", "grep_search"),
    ("Bash", "shell"),
    ("AskUserQuestion", "ask_user_questions"),
];

/// `stem` is the file's name without its extension, which stands in for a missing `name`.
pub(super) fn parse(text: &str, stem: &str) -> Result<AgentType, String> {
    let (settings, body) = front_matter::split(text)?;
    let line = |key, chars| settings.get(key).map(|texts| headline(&texts.join(", ").replace("\\n", " "), chars));
    let word = |key| line(key, 2 * MAX_NAME_CHARS).filter(|word| !word.is_empty());

    let name = word("name").unwrap_or_else(|| stem.into());
    if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
        return Err(format!("its name has a control character, or more than {MAX_NAME_CHARS} characters"));
    }
    let mut agent = AgentType::new(&name, &line("description", DESCRIPTION_CHARS).unwrap_or_default(), &body, &[]);
    agent.model = word("model").filter(|model| !model.eq_ignore_ascii_case("inherit"));
    agent.wants_worktree = match word("isolation") {
        Some(word) if word.eq_ignore_ascii_case("worktree") => true,
        Some(word) if !word.eq_ignore_ascii_case("none") => {
            return Err(format!("`isolation` is `{word}`, and can only be `worktree`"));
        }
        _ => false,
    };
    let rounds = |word: String| {
        word.parse().map(NonZeroU32::get).map_err(|_| format!("`maxTurns` is `{word}`, not a whole number above 0"))
    };
    agent.definition.max_rounds = word("maxturns").map(rounds).transpose()?;

    let listed = |key| settings.get(key).map(|texts| listed_tools(&texts.join(","))).transpose();
    let mut disallowed = listed("disallowedtools")?.unwrap_or_default();
    agent.definition.tools = listed("tools")?.unwrap_or_else(every_tool);
    agent.definition.tools.retain(|tool| !disallowed.contains(tool));
    disallowed.retain(|tool| tool.starts_with(MCP_PREFIX));
    agent.definition.disallowed_tools = disallowed;
    Ok(agent)
}

fn every_tool() -> Vec<String> {
    tools::names(&[READING, CHANGING, &[crate::mcp::names::ALL]])
}

/// Our names for the listed tools. One that we lack, such as `WebSearch`, is passed over.
fn listed_tools(list: &str) -> Result<Vec<String>, String> {
    // `Bash(git diff:*, git log:*)` names one tool.
    let mut depth = 0_usize;
    let outside_brackets = list.chars().filter(|c| {
        depth = if *c == ')' { depth.saturating_sub(1) } else { depth + usize::from(*c == '(') };
        depth == 0
    });
    let list: String = outside_brackets.collect();
    if depth > 0 {
        return Err("a list of tools has a `(` that is not closed".into());
    }
    if list.contains(':') {
        return Err("tools must be given as a list, or as names with commas between them".into());
    }

    let (ours, mut found) = (every_tool(), Vec::new());
    for word in list.split(|c: char| !c.is_alphanumeric() && !"_-.*".contains(c)) {
        let alias = ALIASES.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(word));
        let name = alias.map_or(word, |(_, name)| name).to_lowercase();
        match name.as_str() {
            "*" | "all" => found.extend(ours.clone()),
            _ if word.starts_with(MCP_PREFIX) => found.push(word.into()),
            _ => found.extend(ours.contains(&name).then_some(name)),
        }
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|tool| seen.insert(tool.clone()));
    Ok(found)
}
