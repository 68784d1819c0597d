//! The tools that a model can call: which there are, which a session is offered, and how a call reads in one line.

pub(crate) mod arguments;
pub(crate) mod delegate;
pub(crate) mod permission;
pub(crate) mod questions;
pub(crate) mod subagent;
pub(crate) mod workspace;

use std::sync::{Arc, LazyLock};

use entity::SessionType;
use entity::agent::McpTool;
use entity::message::ToolCall;
use serde_json::{Value, json};
use workspace::{Access, Tool};

use crate::Output;
use crate::llm::ToolSpec;
use crate::text::headline;

pub(crate) const INTERRUPTED: &str = "Interrupted: the run was stopped before this call finished.";

static CATALOG: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let workspace = workspace::TOOLS
        .iter()
        .map(|tool| (Kind::Workspace(tool), spec(tool.name, tool.description, (tool.parameters)())));
    let subagent = subagent::specs().into_iter().map(|spec| (Kind::Subagent, spec));
    let all = workspace.chain([(Kind::Questions, questions::spec())]).chain(subagent);
    all.map(|(kind, spec)| Entry { kind, spec: Arc::new(spec) }).collect()
});

struct Entry {
    kind: Kind,
    spec: Arc<ToolSpec>,
}

/// Who carries a call out.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Workspace(&'static Tool),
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
        let own = names.iter().filter_map(|name| entry(name)).filter(allowed).map(|entry| entry.spec.clone());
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

pub(crate) fn names(groups: &[&[&str]]) -> Vec<String> {
    groups.concat().into_iter().map(Into::into).collect()
}

pub(crate) fn is_built_in(name: &str) -> bool {
    entry(name).is_some()
}

/// Whether a call can run beside others, and again after a crash.
pub(crate) fn only_reads(name: &str) -> bool {
    entry(name).is_some_and(|entry| match entry.kind {
        Kind::Workspace(tool) => tool.access == Access::Read,
        Kind::Questions => true,
        Kind::Subagent | Kind::Mcp(_) => false,
    })
}

/// What a call asks for.
pub(crate) fn summarize(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    match entry(&call.name).map(|entry| entry.kind) {
        Some(Kind::Workspace(tool)) => (tool.summarize)(&arguments),
        Some(Kind::Questions) => questions::summarize(&arguments),
        Some(Kind::Subagent) => subagent::summarize(&call.name, &arguments),
        None if delegate::NAMES.contains(&call.name.as_str()) => delegate::summarize(&call.name, &arguments),
        Some(Kind::Mcp(_)) | None => format!("Call {}", headline(&call.name, 80)),
    }
}

/// What a call did, where its result says more than its arguments.
pub(crate) fn summarize_result(call: &ToolCall, result: &str) -> String {
    if delegate::NAMES.contains(&call.name.as_str()) {
        return delegate::summarize_result(&call.name, &call.arguments, result);
    }
    let of_subagents = subagent::NAMES.contains(&call.name.as_str());
    let told = of_subagents.then(|| subagent::summarize_result(&call.name, &serde_json::from_str(result).ok()?));
    told.flatten().unwrap_or_else(|| summarize(call))
}

/// The result of a call that was refused or failed. The model reads it, and the run goes on.
pub(crate) fn failure(error: impl Into<String>) -> Output {
    Output { text: json!({"success": false, "error": error.into()}).to_string(), is_error: true, ..Output::default() }
}

/// Puts the stop before a failure's own words. A result that is JSON stays so.
pub(crate) fn marked_as_interrupted(text: &str) -> String {
    let Ok(Value::Object(mut result)) = serde_json::from_str(text) else { return format!("{INTERRUPTED}\n{text}") };
    let cause = result.get("error").and_then(Value::as_str).unwrap_or_default();
    result.insert("error".into(), format!("{INTERRUPTED} {cause}").trim_end().into());
    Value::Object(result).to_string()
}

pub(crate) fn outcome_unknown(cause: &str) -> Output {
    failure(format!("Tool outcome unknown: {cause}. It was not repeated, so check what it did before you try again."))
}

fn entry(name: &str) -> Option<&'static Entry> {
    CATALOG.iter().find(|entry| entry.spec.name == name)
}

fn spec(name: &str, description: &str, parameters: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters }
}
