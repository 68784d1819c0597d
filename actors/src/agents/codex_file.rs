//! An agent type from a TOML file in Codex's format.

use entity::warning::Cause;
use protocol::text::headline;
use toml_edit::ImDocument;

use super::AgentType;
use super::tool_list::ToolList;

/// `stem` is the file's name without its extension, which stands in for a missing `name`.
pub(crate) fn parse(text: &str, stem: &str) -> Result<AgentType, Cause> {
    let document = ImDocument::parse(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Cause::BadToml { line: before.split('\n').count(), text: headline(error.message(), 200) }
    })?;
    // Any letter case, since a `Sandbox_Mode` that was passed over would let the agent write.
    let setting = |key: &str| match document.iter().find(|(written, _)| written.eq_ignore_ascii_case(key)) {
        Some((_, item)) => item.as_str().map(|text| Some(text.trim())).ok_or(Cause::NotAString { key: key.into() }),
        None => Ok(None),
    };
    let word = |key| setting(key).map(|text| text.filter(|text| !text.is_empty()));

    let role = setting("developer_instructions")?.ok_or(Cause::NoInstructions)?;
    let mut agent =
        AgentType::from_file(word("name")?.unwrap_or(stem), setting("description")?.unwrap_or_default(), role)?;
    agent.model = word("model")?.map(|model| headline(model, 128));
    agent.definition.reasoning_effort = word("model_reasoning_effort")?.map(|effort| headline(effort, 128));
    agent.definition.tools = ToolList::allowed("*")?.names();
    agent.definition.restrictions.read_only = match word("sandbox_mode")?.map(str::to_lowercase).as_deref() {
        Some("read-only") => true,
        // A file can lower a permission, and never raise one.
        Some("workspace-write" | "danger-full-access") | None => false,
        Some(other) => return Err(Cause::BadSandboxMode { value: headline(other, 80) }),
    };
    Ok(agent)
}
