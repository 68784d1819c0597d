//! The MCP connections of one tree, each opened by the first call that needs it.

use std::collections::HashMap;
use std::sync::Arc;

use entity::agent::McpTool;
use entity::warning::Cause;
use protocol::ToolOutput;
use protocol::limits::seconds;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use serde_json::{Map, Value};
use tokio::time::timeout;

use super::link::McpConnection;
use super::{Catalog, McpServer, result};

/// MCP has no acknowledgement of a cancellation.
const MAY_STILL_WORK: &str = "the MCP server may still be working on it";

#[derive(Default)]
pub struct Connections(parking_lot::Mutex<HashMap<String, Arc<Slot>>>);

/// Locked while its server starts, so that calls that come together start one.
type Slot = tokio::sync::Mutex<Option<Arc<McpConnection>>>;

impl Connections {
    pub fn are_in_use(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// The result of a call whose future was dropped.
    pub fn cancelled() -> ToolOutput {
        ToolOutput::outcome_unknown(&format!(
            "the call was cancelled, but cannot be known to have stopped: {MAY_STILL_WORK}"
        ))
    }

    /// Dropping the future sends the server a cancellation.
    pub async fn call(&self, catalog: &Catalog, tool: &McpTool, mut arguments: Map<String, Value>) -> ToolOutput {
        let (name, limits) = (&tool.server, &catalog.limits);
        let Some(server) = catalog.config.servers.iter().find(|server| server.name == *name) else {
            return ToolOutput::failure(format!("The MCP server {name} is no longer configured."));
        };
        let slot = self.0.lock().entry(name.clone()).or_default().clone();
        let late = |_| Err(Cause::SlowStart { seconds: limits.mcp_start_secs });
        let link =
            match timeout(seconds(limits.mcp_start_secs), open(&slot, server, catalog)).await.unwrap_or_else(late) {
                Ok(link) => link,
                Err(cause) => {
                    let cause = server.fault(cause);
                    return ToolOutput::failure(format!(
                        "The call did not run, since the MCP server {name} failed: {cause}"
                    ));
                }
            };

        super::arguments::convert(&mut arguments, &tool.parameters);
        let request = CallToolRequestParams::new(tool.tool.clone()).with_arguments(arguments);
        let error = match timeout(seconds(limits.mcp_call_secs), link.peer().call_tool_once(request)).await {
            Ok(Ok(CallToolResponse::Complete(done))) => {
                // Scaling an image takes too long for the thread of the sessions.
                let output = tokio::task::spawn_blocking(|| result::output(done)).await;
                return output
                    .unwrap_or_else(|_| ToolOutput::failure("The tool ran, but its result could not be read."));
            }
            Ok(Ok(_)) => {
                return ToolOutput::failure("The tool needs more input than its arguments, and cannot be used here.");
            }
            Ok(Err(error)) => error,
            Err(_) => {
                let limit = limits.mcp_call_secs;
                return ToolOutput::outcome_unknown(&format!(
                    "the call was cancelled after {limit} s (mcp_call_secs), and {MAY_STILL_WORK}"
                ));
            }
        };
        let cause = server.fault(link.explain(&error).await).to_string();
        if let ServiceError::McpError(_) = error {
            return ToolOutput::failure(cause);
        }
        if let ServiceError::TransportClosed | ServiceError::TransportSend(_) = error {
            slot.lock().await.take_if(|current| Arc::ptr_eq(current, &link));
        }
        ToolOutput::outcome_unknown(&format!("the MCP server {name} failed during the call ({cause})"))
    }
}

async fn open(slot: &Slot, server: &McpServer, catalog: &Catalog) -> Result<Arc<McpConnection>, Cause> {
    let mut slot = slot.lock().await;
    slot.take_if(|link| link.peer().is_transport_closed());
    match &*slot {
        Some(link) => Ok(link.clone()),
        None => Ok(slot.insert(Arc::new(McpConnection::open(server, catalog).await?)).clone()),
    }
}
