//! The five tools as an MCP server, on either transport.

use std::convert::Infallible;
use std::future::pending;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use actors::wire::AgentType;
use actors::{Error, ToolSpec};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, InputRequiredResult, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Parent;
use super::prompts::Prompts;

const SPAWN: &str = "spawn_subagent";
const CHECK: &str = "check_subagent";
const WAIT: &str = "wait_subagents";

/// Codex and the official SDKs give up on a call after 60 s.
const LONGEST_WAIT_SECS: f64 = 50.0;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

const INSTRUCTIONS: &str = "\
Midcourse runs subagents in the background. A subagent sees nothing of your conversation, so give it a complete task. \
If one is heading the wrong way, correct it at once with subagent_followup. Collect their reports with wait_subagents \
before you finish. Subagents outlast this connection: check_subagent lists them.";

static SPECS: LazyLock<[ToolSpec; 5]> = LazyLock::new(actors::subagent_tools);

#[derive(Clone)]
pub struct Tools {
    parent: Arc<Parent>,
    /// The client has stopped listening.
    disconnected: CancellationToken,
    /// Present when there is no desktop to answer them in.
    prompts: Option<Arc<Prompts>>,
}

impl Tools {
    pub fn new(parent: Parent, disconnected: CancellationToken) -> Self {
        Self { parent: Arc::new(parent), disconnected, prompts: None }
    }

    pub(super) fn asking(self, prompts: Option<Arc<Prompts>>) -> Self {
        Self { prompts, ..self }
    }

    fn record_capabilities(&self, context: &RequestContext<RoleServer>) {
        if let Some(prompts) = &self.prompts {
            prompts.record_capabilities(&context.peer, context.client_capabilities(), context.protocol_version());
        }
    }

    async fn wait(&self, mut arguments: Value, context: &RequestContext<RoleServer>) -> CallToolResponse {
        shorten(&mut arguments["timeout_seconds"]);
        let input_required = async {
            match &self.prompts {
                Some(prompts) => prompts.input_required().await,
                None => pending().await,
            }
        };
        let abandoned = || reply(Err(Error::Unavailable("The wait was cancelled.".into())));
        tokio::select! {
            biased;
            () = context.ct.cancelled() => abandoned(),
            waited = self.parent.call(WAIT, &arguments) => reply(waited),
            () = self.disconnected.cancelled() => abandoned(),
            requests = input_required => InputRequiredResult::from_input_requests(requests).into(),
            never = self.report_progress(context) => match never {},
        }
    }

    async fn report_progress(&self, context: &RequestContext<RoleServer>) -> Infallible {
        let Some(token) = context.meta.get_progress_token() else { return pending().await };
        let mut reports = 0.0;
        loop {
            if let Ok(tasks) = self.parent.call(CHECK, &json!({})).await {
                reports += 1.0;
                let progress = ProgressNotificationParam::new(token.clone(), reports).with_message(activities(&tasks));
                _ = context.peer.notify_progress(progress).await;
            }
            tokio::time::sleep(PROGRESS_INTERVAL).await;
        }
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("midcourse", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if let (Some(prompts), Some(client)) = (&self.prompts, context.peer.peer_info()) {
            prompts.record_capabilities(
                &context.peer,
                Some(client.capabilities.clone()),
                Some(client.protocol_version.clone()),
            );
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.record_capabilities(&context);
        let types = self.parent.agent_types().await;
        let types = types.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(SPECS.iter().map(|spec| describe(spec, &types)).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.record_capabilities(&context);
        if let (Some(prompts), Some(responses)) = (&self.prompts, request.input_responses) {
            prompts.take_responses(responses).await;
        }
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        match &*request.name {
            WAIT => Ok(self.wait(arguments, &context).await),
            name if SPECS.iter().any(|spec| spec.name == name) => Ok(reply(self.parent.call(name, &arguments).await)),
            name => Err(ErrorData::invalid_params(format!("Unknown tool `{name:.80}`."), None)),
        }
    }
}

/// The runtime's own description, and what differs for a parent that Midcourse does not run.
fn describe(spec: &ToolSpec, types: &[AgentType]) -> Tool {
    let more = match spec.name.as_str() {
        SPAWN => {
            let types: String = types.iter().map(|each| format!("\n- {}: {}", each.name, each.description)).collect();
            format!(" Call {WAIT} to receive it. The agent types are:{types}")
        }
        WAIT => format!(" One call waits at most {LONGEST_WAIT_SECS} s, so call it again while `timed_out` is true."),
        _ => String::new(),
    };
    let schema = spec.parameters.as_object().cloned().unwrap_or_default();
    let annotations = ToolAnnotations::new().read_only([CHECK, WAIT].contains(&spec.name.as_str()));
    Tool::new(spec.name.clone(), format!("{}{more}", spec.description), schema).with_annotations(annotations)
}

fn reply(result: Result<Value, Error>) -> CallToolResponse {
    CallToolResponse::Complete(match result {
        Ok(value) => CallToolResult::structured(value),
        Err(error) => CallToolResult::structured_error(error.to_tool_result()),
    })
}

/// A value that is no number stays, for the runtime to refuse.
fn shorten(timeout: &mut Value) {
    let asked = timeout.as_f64().or_else(|| timeout.as_str()?.trim().parse().ok());
    if timeout.is_null() || asked.is_some_and(|seconds| seconds > LONGEST_WAIT_SECS) {
        *timeout = LONGEST_WAIT_SECS.into();
    }
}

fn activities(tasks: &Value) -> String {
    const LISTED: usize = 8;
    let line = |task: &Value| {
        Some(format!("{} #{}: {}", task["agent_type"].as_str()?, task["child_session_id"], task["activity"].as_str()?))
    };
    let mut lines: Vec<_> = tasks["background_subagents"].as_array().into_iter().flatten().filter_map(line).collect();
    lines.insert(0, format!("{} running", lines.len()));
    lines.truncate(1 + LISTED);
    lines.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_before_a_client_gives_up_on_it() {
        for (mut asked, expected) in [
            (json!(null), json!(50.0)),
            (json!(1800), json!(50.0)),
            (json!("600"), json!(50.0)),
            (json!(0.5), json!(0.5)),
            (json!(-1), json!(-1)),
            (json!("soon"), json!("soon")),
        ] {
            shorten(&mut asked);
            assert_eq!(asked, expected);
        }
    }
}
