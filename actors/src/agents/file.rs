//! An agent type from a Markdown file in Claude Code's format.

use std::num::NonZeroU32;

use entity::warning::Cause;
use protocol::text::headline;

use super::tool_list::{MCP_PREFIX, ToolList};
use super::{AgentType, front_matter};
use crate::tools::permission;

/// Longer than any value that is taken, so that one that is too long is refused and not cut.
const WORD_CHARS: usize = 128;

/// `stem` is the file's name without its extension, which stands in for a missing `name`.
pub(crate) fn parse(text: &str, stem: &str) -> Result<AgentType, Cause> {
    let (settings, body) = front_matter::split(text)?;
    let line = |key| settings.get(key).map(|texts| texts.join(", ").replace("\\n", " "));
    let word = |key| line(key).map(|line| headline(&line, WORD_CHARS)).filter(|word| !word.is_empty());

    let name = word("name").unwrap_or_else(|| stem.into());
    let mut agent = AgentType::from_file(&name, &line("description").unwrap_or_default(), &body)?;
    agent.model = word("model").filter(|model| !model.eq_ignore_ascii_case("inherit"));
    agent.wants_worktree = match word("isolation") {
        Some(word) if word.eq_ignore_ascii_case("worktree") => true,
        Some(value) if !value.eq_ignore_ascii_case("none") => return Err(Cause::BadIsolation { value }),
        _ => false,
    };
    let rounds = |value: String| value.parse().map(NonZeroU32::get).map_err(|_| Cause::BadMaxTurns { value });
    agent.definition.reasoning_effort = word("effort").map(|effort| effort.to_lowercase());
    agent.definition.max_rounds = word("maxturns").map(rounds).transpose()?;

    let list = |key, default: &str| settings.get(key).map_or(default.into(), |texts| texts.join(","));
    let allowed = ToolList::allowed(&list("tools", "*"))?;
    let disallowed = ToolList::disallowed(&list("disallowedtools", ""))?.names();
    let definition = &mut agent.definition;
    // Its other modes would raise a permission, which no file can.
    definition.restrictions.read_only = word("permissionmode").is_some_and(|mode| mode.eq_ignore_ascii_case("plan"));
    definition.restrictions.commands = allowed.commands()?;
    definition.tools = allowed.names().into_iter().filter(|tool| !disallowed.contains(tool)).collect();
    definition.disallowed_tools = disallowed.into_iter().filter(|tool| tool.starts_with(MCP_PREFIX)).collect();
    if !definition.restrictions.commands.is_empty() {
        definition.prompt.extend(["\n\n", &permission::describe_commands(&definition.restrictions)]);
    }
    Ok(agent)
}
