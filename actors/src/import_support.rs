//! What the importer needs in order to store history as the runtime would have. No release promises any of it.

use entity::agent::Definition;
use entity::message::ToolCall;
use protocol::Error;

use crate::agents::AgentTypes;
use crate::tools;

/// `agent_type` is a child's built-in type. A parent has none, and runs the main agent.
pub fn agent_definition(agent_type: Option<&str>) -> Result<Definition, Error> {
    let types = AgentTypes::built_in();
    Ok(match agent_type {
        Some(name) => types.find(name)?.definition.clone(),
        None => Definition { is_provisional: true, ..types.main_agent() },
    })
}

/// The summary that a result of this call is stored with.
pub fn result_summary(call: &ToolCall, result: &str) -> String {
    tools::summarize_result(call, result)
}
