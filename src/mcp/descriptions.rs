//! The five tools as a host is told of them.

use std::time::Duration;

use actors::ToolSpec;
use actors::wire::AgentType;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::hosts::{MAX_DESCRIPTION_BYTES, MAX_RESULT_BYTES};
use crate::text;

pub const SPAWN: &str = "spawn_subagent";
pub const CHECK: &str = "check_subagent";
pub const WAIT: &str = "wait_subagents";

const HOW_TO_LIST: &str = "To read what each is for, call this tool with the agent_type `list`, which starts nothing.";

/// The runtime's own description, and what differs for a parent that Midcourse does not run.
pub fn describe(spec: &ToolSpec, types: &[AgentType], longest_wait: Duration) -> Tool {
    let mut description = spec.description.clone();
    match spec.name.as_str() {
        SPAWN => {
            description += &format!(
                " Call {WAIT} to receive it. In a shell, `midcourse apply TASK_ID` merges a worktree's work into this \
                 folder, and `midcourse undo TASK_ID` takes a task's changes back."
            );
            description += &name_types(types, MAX_DESCRIPTION_BYTES.saturating_sub(description.len()));
        }
        WAIT => {
            let seconds = longest_wait.as_secs();
            description += &format!(" One call waits at most {seconds} s, so call it again until `all_completed`.");
        }
        _ => {}
    }
    // `codex exec` cancels a call that may destroy or reach outside. A child's own calls are what may, and
    // Midcourse's permission levels ask for those.
    let reads = [CHECK, WAIT].contains(&spec.name.as_str());
    let annotations = ToolAnnotations::new().read_only(reads).destructive(false).open_world(false);
    let schema = spec.parameters.as_object().cloned().unwrap_or_default();
    Tool::new(spec.name.clone(), description, schema).with_annotations(annotations)
}

/// With their descriptions if those fit, and else as many names as fit.
fn name_types(types: &[AgentType], room: usize) -> String {
    let lines = types.iter().map(|each| format!("\n- {}: {}", each.name, text::one_line(&each.description)));
    let whole = format!(" The agent types are:{}", lines.collect::<String>());
    if whole.len() <= room {
        return whole;
    }
    let mut short = format!(" There are {} agent types. {HOW_TO_LIST} Among them:", types.len());
    for each in types {
        if short.len() + each.name.len() + 1 < room {
            short += &format!(" {},", each.name);
        }
    }
    short.trim_end_matches(',').into()
}

/// Every type, with as much of each description as one reply has room for.
pub fn list_types(types: &[AgentType]) -> Value {
    let list = |share: usize| {
        let describe = |each: &AgentType| {
            let about = text::one_line(&each.description);
            let cut = if share > 0 && about.len() > share { "…" } else { "" };
            (each.name.clone(), json!(format!("{}{cut}", &about[..about.floor_char_boundary(share)])))
        };
        Value::Object(types.iter().map(describe).collect())
    };
    let mut lists = [1_000, 500, 250, 120, 60, 30].into_iter().map(list);
    lists.find(|list| list.to_string().len() <= MAX_RESULT_BYTES).unwrap_or_else(|| list(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_agent_types_leaves_a_short_description_and_a_whole_list() {
        for count in [1, 40, 500] {
            let described = |number| AgentType {
                name: format!("agent-{number}"),
                description: "擅长 \"this\". ".repeat(40),
                tools: Vec::new(),
                model_name: None,
            };
            let types = Vec::from_iter((0..count).map(described));
            for spec in actors::subagent_tools() {
                let description = describe(&spec, &types, Duration::ZERO).description.unwrap();
                assert!(description.len() <= MAX_DESCRIPTION_BYTES, "{description}");
                assert_eq!(description.contains("agent-0"), spec.name == SPAWN);
            }
            let list = list_types(&types);
            assert!(list.as_object().unwrap().len() == count && list.to_string().len() <= MAX_RESULT_BYTES);
        }
    }
}
