//! An agent type from a Markdown file in Claude Code's format.

use std::num::NonZeroU32;

use protocol::text::headline;

use super::tool_list::{MCP_PREFIX, ToolList};
use super::{AgentType, front_matter};
use crate::tools::permission;

const MAX_NAME_CHARS: usize = 64;
/// Every type's description is in every request of the parent.
const DESCRIPTION_CHARS: usize = 1_024;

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

    let listed =
        |key, default: &str| ToolList::read(&settings.get(key).map_or(default.into(), |texts| texts.join(",")));
    let (allowed, disallowed) = (listed("tools", "*")?, listed("disallowedtools", "")?.names());
    let definition = &mut agent.definition;
    definition.restrictions.commands = allowed.commands()?;
    definition.tools = allowed.names().into_iter().filter(|tool| !disallowed.contains(tool)).collect();
    definition.disallowed_tools = disallowed.into_iter().filter(|tool| tool.starts_with(MCP_PREFIX)).collect();
    if !definition.restrictions.commands.is_empty() {
        definition.prompt.extend(["\n\n", &permission::describe_commands(&definition.restrictions)]);
    }
    Ok(agent)
}
