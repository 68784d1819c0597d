//! The tools that a model can call: which there are, which a session is offered, and how a call reads in one line.

pub(crate) mod delegate;
pub(crate) mod old_executor;
pub(crate) mod permission;
pub(crate) mod questions;
pub(crate) mod subagent;

use std::sync::{Arc, LazyLock};

use entity::agent::McpTool;
use entity::message::{self, ToolCall};
use entity::{SessionType, file_change};
use protocol::text::headline;
use protocol::{FailureCode, ToolOutput, ToolSpec, wire};
use serde_json::{Value, json};
use workspace::tools::{PROCESS_TOOLS, Tool, ToolEffect, WorkspaceTool, arguments};

const INTERRUPTED: &str = "Interrupted: the run was stopped before this call finished.";

static CATALOG: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entry = |tool: &'static dyn Tool, kind| Entry { tool, kind, spec: Arc::new(tool.spec()) };
    let workspace = workspace::tools::TOOLS.iter().map(|tool| entry(*tool, Kind::Workspace(*tool)));
    let subagent = subagent::TOOLS.iter().map(|tool| entry(*tool, Kind::Subagent));
    workspace.chain([entry(&questions::AskUserQuestions, Kind::Questions)]).chain(subagent).collect()
});

struct Entry {
    tool: &'static dyn Tool,
    kind: Kind,
    spec: Arc<ToolSpec>,
}

/// Who carries a call out.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Workspace(&'static dyn WorkspaceTool),
    /// The user.
    Questions,
    /// The parent.
    Subagent,
    /// The server of the session's MCP tool at this place.
    Mcp(usize),
}

/// The tools of one session, always in the same order.
pub(crate) struct Toolset {
    specs: Arc<[Arc<ToolSpec>]>,
    mcp: Vec<Arc<McpTool>>,
}

impl Toolset {
    /// A child never gets the five tools, whatever its definition says, so trees are one level deep.
    pub fn new(names: &[String], mcp: Vec<Arc<McpTool>>, session: SessionType) -> Self {
        let allowed = |entry: &&Entry| session != SessionType::Subagent || !matches!(entry.kind, Kind::Subagent);
        let own =
            offered_names(names, session).into_iter().filter_map(entry).filter(allowed).map(|entry| entry.spec.clone());
        let others = mcp.iter().map(|tool| Arc::new(spec(&tool.name, &tool.description, tool.parameters.clone())));
        Self { specs: own.chain(others).collect(), mcp }
    }

    pub fn specs(&self) -> Arc<[Arc<ToolSpec>]> {
        self.specs.clone()
    }

    pub fn mcp(&self) -> &[Arc<McpTool>] {
        &self.mcp
    }

    pub fn find(&self, name: &str) -> Result<Kind, String> {
        let own = entry(name).filter(|_| self.specs.iter().any(|spec| spec.name == name)).map(|entry| entry.kind);
        own.or_else(|| self.mcp.iter().position(|tool| tool.name == name).map(Kind::Mcp)).ok_or_else(|| {
            let known: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            format!("Unknown tool `{}`. Your tools are: {}.", headline(name, 80), known.join(", "))
        })
    }
}

/// The granted tools, and then those that accompany them, whichever release stored the grant. A parent has every tool
/// of the running release, and whoever runs commands has the process tools.
fn offered_names(granted: &[String], session: SessionType) -> Vec<&str> {
    let mut names: Vec<&str> = granted.iter().map(String::as_str).collect();
    if session != SessionType::Subagent {
        names.extend(
            CATALOG.iter().map(|entry| &entry.spec.name).filter(|name| !granted.contains(name)).map(String::as_str),
        );
    }
    names.retain(|name| PROCESS_TOOLS.iter().all(|tool| tool.name() != *name));
    if names.iter().any(|name| matches!(effect(name), Some(ToolEffect::RunsCommand(_)))) {
        for tool in PROCESS_TOOLS.iter() {
            names.push(tool.name());
        }
    }
    names
}

pub(crate) fn names(groups: &[&[&str]]) -> Vec<String> {
    groups.concat().into_iter().map(Into::into).collect()
}

pub(crate) fn is_built_in(name: &str) -> bool {
    entry(name).is_some()
}

/// Absent for a tool that is not built in.
pub(crate) fn effect(name: &str) -> Option<ToolEffect> {
    entry(name).map(|entry| entry.tool.effect())
}

/// Whether a call can run beside others, and again after a crash.
pub(crate) fn only_reads(name: &str) -> bool {
    matches!(effect(name), Some(ToolEffect::Reads))
}

pub(crate) fn is_wait_or_check(name: &str) -> bool {
    entry(name).is_some_and(|entry| entry.tool.is_wait_or_check())
}

/// The call as approvals show it and executors get it, with no synonym in its arguments.
pub(crate) fn with_real_names(mut call: ToolCall) -> ToolCall {
    if let Some(entry) = entry(&call.name)
        && let Ok(mut given) = serde_json::from_str(&call.arguments)
        && arguments::use_real_names(&mut given, &entry.spec.parameters)
    {
        call.arguments = given.to_string();
    }
    call
}

/// What a call asks for.
pub(crate) fn summarize(call: &ToolCall) -> String {
    let mut arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    match entry(&call.name) {
        Some(entry) => {
            arguments::use_real_names(&mut arguments, &entry.spec.parameters);
            entry.tool.summary(&arguments)
        }
        None if delegate::NAMES.contains(&call.name.as_str()) => delegate::summarize(&call.name, &arguments),
        None => format!("Call {}", headline(&call.name, 80)),
    }
}

/// What a call did, where its result says more than its arguments.
pub(crate) fn summarize_result(call: &ToolCall, result: &str) -> String {
    if delegate::NAMES.contains(&call.name.as_str()) {
        return delegate::summarize_result(&call.name, &call.arguments, result);
    }
    entry(&call.name).and_then(|entry| entry.tool.result_summary(result)).unwrap_or_else(|| summarize(call))
}

/// A stored message as clients see it, with a summary of each call.
pub(crate) fn message_view<'a>(
    row: &message::Model,
    changes: impl IntoIterator<Item = &'a file_change::Model>,
) -> wire::Message {
    wire::Message::of(row, changes, summarize)
}

/// The result of a call that a stop has kept from finishing.
pub(crate) fn interrupted() -> ToolOutput {
    ToolOutput::failure_with_code(FailureCode::Interrupted, INTERRUPTED)
}

/// Puts the stop before a failure's own words.
pub(crate) fn marked_as_interrupted(text: &str) -> String {
    let Ok(Value::Object(mut result)) = serde_json::from_str(text) else {
        return ToolOutput::failure_with_code(FailureCode::Interrupted, format!("{INTERRUPTED} {text}")).text;
    };
    // An outcome that is unknown stays so.
    result.entry("code").or_insert(json!(FailureCode::Interrupted));
    let cause = result.get("error").and_then(Value::as_str).unwrap_or_default();
    result.insert("error".into(), format!("{INTERRUPTED} {cause}").trim_end().into());
    Value::Object(result).to_string()
}

fn entry(name: &str) -> Option<&'static Entry> {
    CATALOG.iter().find(|entry| entry.spec.name == name)
}

fn spec(name: &str, description: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters }
}

#[cfg(test)]
mod tests {
    use protocol::Limits;

    use super::*;

    #[test]
    fn every_built_in_tool_refuses_an_unknown_argument_and_lists_its_own() {
        let given = r#"{"surprise": true}"#;
        for Entry { kind, spec, .. } in CATALOG.iter() {
            let error = match kind {
                Kind::Workspace(tool) => tool.check(given).err(),
                Kind::Questions => questions::parse(given).err(),
                _ => subagent::parse(&spec.name, given, &Limits::default()).err().map(|error| error.to_string()),
            };
            let (error, mut names) = (error.unwrap(), spec.parameters["properties"].as_object().unwrap().keys());
            assert!(error.contains("`surprise`") && names.all(|name| error.contains(name)), "{}: {error}", spec.name);
        }
    }

    #[test]
    fn a_definition_of_release_0_1_0_gets_what_accompanies_its_grant_and_no_more() {
        let load = |tools: &str, session| {
            let stored = format!(
                r#"{{"agent_type":"a","prompt":"P","tools":{tools},"mcp_tools":[],"max_rounds":null,"disallowed_tools":[],
                "bounds":{{"read_only":false,"worktree":null,"commands":[]}},"instructions":"","is_provisional":false}}"#
            );
            let agent: entity::agent::Definition = serde_json::from_str(&stored).unwrap();
            let specs = Toolset::new(&agent.tools, agent.mcp_tools, session).specs();
            specs.iter().map(|spec| spec.name.clone()).collect::<Vec<_>>()
        };
        assert_eq!(load(r#"["read_file"]"#, SessionType::Subagent), ["read_file"]);
        let coder = load(r#"["shell","read_file","mcp__*"]"#, SessionType::Subagent);
        assert_eq!(coder, ["shell", "read_file", "check_process", "stop_process"]);

        let granted = "read_file glob_search grep_search ask_user_questions write_file edit_file shell spawn_subagent \
                       subagent_followup check_subagent cancel_subagent wait_subagents";
        let granted: Vec<_> = granted.split(' ').collect();
        for session in [SessionType::Normal, SessionType::SideTask] {
            let parent = load(&serde_json::json!(granted).to_string(), session);
            assert_eq!(parent[..granted.len()], granted);
            assert!(parent.len() == CATALOG.len() && CATALOG.iter().all(|entry| parent.contains(&entry.spec.name)));
        }
    }

    #[test]
    fn a_synonym_reaches_summaries_approvals_and_executors_under_its_real_name() {
        let call = ToolCall { name: "shell".into(), arguments: r#"{"cmd": "make"}"#.into(), ..ToolCall::default() };
        assert_eq!(summarize(&call), "Run make");
        assert_eq!(with_real_names(call).arguments, r#"{"command":"make"}"#);
    }
}
