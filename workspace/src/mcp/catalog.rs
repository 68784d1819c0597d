//! Lists the configured servers' tools, within what providers accept.

use std::sync::Arc;
use std::time::Duration;

use entity::agent::{Definition, McpTool};
use entity::warning::{Cause, Warning};
use protocol::Limits;
use protocol::limits::seconds;
use protocol::text::shortened;
use rmcp::model::Tool;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::link::McpConnection;
use super::{McpConfig, McpServer, names};
use crate::runner::ToolRunner;

/// Spares sessions that are made together a start, or a wait for a hung server, each.
const KEPT_FOR: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 2_048;
const MAX_INSTRUCTION_CHARS: usize = 8_192;
const MAX_TOOL_BYTES: usize = 32 << 10;

pub struct Catalog {
    pub config: McpConfig,
    pub(super) runner: ToolRunner,
    pub(super) limits: Arc<Limits>,
    pub(super) http_client: HttpClient,
    /// One for each server.
    listings: Vec<Mutex<Option<(Instant, Listing)>>>,
}

/// Starts the HTTP client for a URL, with the settings that all the program's connections share.
pub type HttpClient = fn(&str) -> reqwest::ClientBuilder;

type Listing = Result<Arc<Listed>, Cause>;

#[derive(Default)]
struct Listed {
    tools: Vec<Tool>,
    instructions: String,
}

/// What one server adds to a session.
pub struct Offer {
    pub server: String,
    pub tools: Vec<Arc<McpTool>>,
    /// What the server says about the use of its tools.
    pub instructions: String,
    /// Why some or all of its tools are missing.
    pub fault: Option<Cause>,
}

impl Catalog {
    pub fn new(config: McpConfig, runner: ToolRunner, limits: Arc<Limits>, http_client: HttpClient) -> Self {
        Self {
            listings: config.servers.iter().map(|_| Mutex::default()).collect(),
            config,
            runner,
            limits,
            http_client,
        }
    }

    /// Gives a new session's agent the servers' tools and instructions. Returns a warning for all that it lacks.
    pub async fn equip(&self, agent: &mut Definition) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for Offer { server, tools, instructions, fault } in self.offers().await {
            warnings.extend(fault.map(|cause| Warning::McpToolsMissing { server: server.clone(), cause }));
            agent.mcp_tools.extend(tools);
            let kept = shortened(&instructions, MAX_INSTRUCTION_CHARS);
            if kept != instructions {
                warnings.push(Warning::McpInstructionsCut { server: server.clone(), limit: MAX_INSTRUCTION_CHARS });
            }
            if !kept.is_empty() {
                agent.mcp_instructions.insert(server, kept);
            }
        }
        for warning in &warnings {
            tracing::warn!("{warning}");
        }
        warnings
    }

    /// Asks all the servers side by side.
    pub async fn offers(&self) -> Vec<Offer> {
        let limits = &self.limits;
        let servers = self.config.servers.iter().zip(&self.listings);
        let listings = servers.map(|(server, kept)| async move {
            let mut kept = kept.lock().await;
            if let Some((_, listing)) = kept.as_ref().filter(|(made, _)| made.elapsed() < KEPT_FOR) {
                return (server, listing.clone());
            }
            let listing = match timeout(seconds(limits.mcp_start_secs), list(server, self)).await {
                // A quick failure is not kept, so that a server that has been mended is used at once.
                Ok(Err(cause)) => return (server, Err(server.fault(cause))),
                Ok(tools) => tools,
                Err(_) => Err(Cause::SlowListing { seconds: limits.mcp_start_secs }),
            };
            (server, kept.insert((Instant::now(), listing)).1.clone())
        });
        let mut taken = Vec::new();
        let listings = futures::future::join_all(listings).await.into_iter();
        listings.map(|(server, listing)| offer(&server.name, listing, &mut taken, limits.max_mcp_tools)).collect()
    }
}

async fn list(server: &McpServer, catalog: &Catalog) -> Listing {
    let link = McpConnection::open(server, catalog).await?;
    if link.peer().peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
        return Ok(Arc::default());
    }
    let instructions = link.peer().peer_info().and_then(|info| info.instructions.clone()).unwrap_or_default();
    match link.peer().list_all_tools_with_max_pages(MAX_PAGES).await {
        Ok(listed) => Ok(Arc::new(Listed { tools: listed.items, instructions })),
        Err(error) => Err(link.explain(&error).await),
    }
}

/// `taken` holds the names of all the session's MCP tools so far.
fn offer(server: &str, listing: Listing, taken: &mut Vec<String>, limit: usize) -> Offer {
    let instructions = listing.as_ref().map_or("", |listed| listed.instructions.trim()).into();
    let mut offer = Offer { server: server.into(), tools: Vec::new(), instructions, fault: listing.clone().err() };
    for listed in listing.iter().flat_map(|listed| &listed.tools) {
        if offer.tools.iter().any(|tool| tool.tool == listed.name) {
            continue;
        }
        if taken.len() >= limit {
            offer.fault = Some(Cause::TooManyTools { limit });
            break;
        }
        let tool = McpTool {
            name: names::for_model(server, &listed.name, |name| taken.iter().any(|other| other == name)),
            server: server.into(),
            tool: listed.name.to_string(),
            description: shortened(listed.description.as_deref().unwrap_or(&listed.name), MAX_DESCRIPTION_CHARS),
            parameters: portable((*listed.input_schema).clone()),
        };
        if json!(tool).to_string().len() > MAX_TOOL_BYTES {
            offer.fault = Some(Cause::ToolTooLarge { tool: tool.name, limit: MAX_TOOL_BYTES >> 10 });
            continue;
        }
        taken.push(tool.name.clone());
        offer.tools.push(Arc::new(tool));
    }
    offer
}

/// OpenAI and Anthropic refuse a whole request over a schema that is not plainly an object at its top.
fn portable(mut schema: Map<String, Value>) -> Value {
    let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for combination in ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema.shift_remove(key)) {
        let parts = combination.as_array().into_iter().flatten();
        for (name, property) in parts.filter_map(|part| part["properties"].as_object()).flatten() {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    schema.retain(|key, value| !matches!(key.as_str(), "$schema" | "enum" | "not") && !value.is_null());
    schema.extend([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    schema.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(name: &'static str, schema: Value) -> Tool {
        Tool::new(name, "Does it.", schema.as_object().unwrap().clone())
    }

    #[test]
    fn a_schema_becomes_a_plain_object() {
        let (a, b) = (json!({"type": "string"}), json!({"type": "number"}));
        for (schema, properties) in [
            (json!({}), json!({})),
            (json!({"$schema": "draft", "required": null, "properties": {"a": a}}), json!({"a": a})),
            (json!({"anyOf": [{"properties": {"a": a}}, {"properties": {"b": b}}]}), json!({"a": a, "b": b})),
        ] {
            let expected = json!({"type": "object", "properties": properties});
            assert_eq!(portable(schema.as_object().unwrap().clone()), expected);
        }
    }

    #[test]
    fn tools_past_a_limit_are_left_out_with_the_reason() {
        let (small, huge) = (|name| listed(name, json!({})), listed("huge", json!({"title": "x".repeat(40_000)})));
        for (tools, fault) in [
            (vec![small("a"), small("a"), small("b")], None),
            (vec![small("a"), huge, small("b")], Some("mcp__s__huge takes over 32 KiB to describe")),
            (vec![small("a"), small("b"), small("c")], Some("a session has at most 2 MCP tools (max_mcp_tools)")),
        ] {
            let mut taken = Vec::new();
            let listed = Arc::new(Listed { tools, ..Listed::default() });
            assert_eq!(offer("s", Ok(listed), &mut taken, 2).fault.map(|cause| cause.to_string()).as_deref(), fault);
            assert_eq!(taken, ["mcp__s__a", "mcp__s__b"]);
        }
    }
}
