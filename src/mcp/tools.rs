//! The five tools as an MCP server, on either transport.

use std::convert::Infallible;
use std::future::pending;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use actors::wire::Prompt;
use actors::{Error, Refusal, ToolSpec};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, InputRequiredResult, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::descriptions::{CHECK, SPAWN, WAIT, describe, list_types};
use super::forms;
use super::hosts::{USUAL_WAIT, WaitSettings};
use super::parent::Parent;
use super::prompts::Prompts;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);
const STEP_INTERVAL: Duration = Duration::from_millis(100);
/// Of the waiting children, these many are named with what they ask, and up to `MAX_WAITING_IDS` by their id.
const MAX_DESCRIBED_PROMPTS: usize = 4;
const MAX_WAITING_IDS: usize = 32;

const INSTRUCTIONS: &str = "\
Midcourse runs subagents in the background. A subagent sees nothing of your conversation, so give it a complete task. \
If one is heading the wrong way, correct it at once with subagent_followup, which can also give it a hint or rewind its \
changes. Collect their reports with wait_subagents before you finish. Subagents outlast this connection: \
check_subagent lists them.";

static SPECS: LazyLock<[ToolSpec; 5]> = LazyLock::new(actors::subagent_tools);

#[derive(Clone)]
pub struct Tools {
    parent: Arc<Parent>,
    prompts: Arc<Prompts>,
    waits: WaitSettings,
    /// The client has stopped listening.
    disconnected: CancellationToken,
    /// The prompts that a wait has returned early for. To do so again would have the host's model spin.
    reported: Arc<Mutex<Vec<Prompt>>>,
}

impl Tools {
    pub fn new(
        parent: Arc<Parent>,
        prompts: Arc<Prompts>,
        waits: WaitSettings,
        disconnected: CancellationToken,
    ) -> Self {
        Self { parent, prompts, waits, disconnected, reported: Arc::default() }
    }

    /// Each request gets tools of its own there.
    pub fn over_http(parent: Parent, disconnected: CancellationToken) -> Self {
        let (parent, waits) = (Arc::new(parent), WaitSettings { is_over_http: true, ..WaitSettings::default() });
        Self::new(parent.clone(), Arc::new(Prompts::never_asking(parent)), waits, disconnected)
    }

    fn record_capabilities(&self, context: &RequestContext<RoleServer>) {
        self.prompts.record_capabilities(
            &context.peer,
            context.client_capabilities(),
            context.protocol_version(),
            context.client_info(),
        );
    }

    fn longest_wait(&self, context: &RequestContext<RoleServer>) -> Duration {
        self.waits.longest_wait(context.client_info().as_ref())
    }

    async fn spawn(&self, arguments: &Value) -> CallToolResponse {
        let spawned = async {
            self.parent.check_model().await?;
            self.parent.call(SPAWN, arguments, None).await
        };
        match spawned.await {
            Err(Error::Refused(code @ Refusal::UnknownAgentType, message)) => {
                let Ok(types) = self.parent.agent_types().await else {
                    return self.reply(Err(Error::Refused(code, message))).await;
                };
                let error = Error::Refused(code, "Nothing was started. Name one of `agent_types`.".into());
                let mut refusal = error.to_tool_result();
                refusal["agent_types"] = list_types(&types);
                self.with_waiting_children(refusal, true).await
            }
            spawned => self.reply(spawned).await,
        }
    }

    async fn wait(&self, mut arguments: Value, context: &RequestContext<RoleServer>) -> CallToolResponse {
        let reported = self.reported.lock().await.clone();
        let still_waiting = self.parent.prompts().await.iter().any(|open| reported.contains(open));
        let longest = self.longest_wait(context);
        shorten(&mut arguments["timeout_seconds"], if still_waiting { longest.min(USUAL_WAIT) } else { longest });
        let key = uuid::Uuid::new_v4().to_string();
        let abandoned = Err(Error::Unavailable("The wait was cancelled.".into()));
        let requests = tokio::select! {
            biased;
            () = context.ct.cancelled() => return self.reply(abandoned).await,
            waited = self.parent.call(WAIT, &arguments, Some(&key)) => Err(waited),
            () = self.disconnected.cancelled() => return self.reply(abandoned).await,
            requests = self.prompts.input_required() => Ok(Some(requests)),
            open = self.prompts.until_left_to_desktop(|prompt| !reported.contains(prompt)) => {
                *self.reported.lock().await = open;
                Ok(None)
            }
            never = self.report_progress(context) => match never {},
        };
        let requests = match requests {
            Ok(requests) => requests,
            Err(waited) => return self.reply(waited).await,
        };
        let mut waited = match self.finish_dropped_wait(&key).await {
            Ok(waited) => waited,
            failed => return self.reply(failed).await,
        };
        match requests {
            Some(requests) if waited["completed"] == 0 => InputRequiredResult::from_input_requests(requests).into(),
            _ => {
                waited["timed_out"] = false.into();
                self.reply(Ok(waited)).await
            }
        }
    }

    /// The wait may have been answered just as it was dropped. Under the same key, a new one gets that answer.
    async fn finish_dropped_wait(&self, key: &str) -> Result<Value, Error> {
        // The new one waits for the old to be closed, which a parent does at its first step after the hang-up.
        let cause_steps = async {
            loop {
                tokio::time::sleep(STEP_INTERVAL).await;
                _ = self.parent.call(CHECK, &json!({}), None).await;
            }
        };
        let at_once = json!({"timeout_seconds": 0});
        tokio::select! {
            waited = self.parent.call(WAIT, &at_once, Some(key)) => waited,
            never = cause_steps => never,
        }
    }

    async fn report_progress(&self, context: &RequestContext<RoleServer>) -> Infallible {
        let Some(token) = context.meta.get_progress_token() else { return pending().await };
        let mut reports = 0.0;
        loop {
            if let Ok(tasks) = self.parent.call(CHECK, &json!({}), None).await {
                reports += 1.0;
                let progress = ProgressNotificationParam::new(token.clone(), reports).with_message(activities(&tasks));
                _ = context.peer.notify_progress(progress).await;
            }
            tokio::time::sleep(PROGRESS_INTERVAL).await;
        }
    }

    async fn reply(&self, result: Result<Value, Error>) -> CallToolResponse {
        let is_error = result.is_err();
        self.with_waiting_children(result.unwrap_or_else(|error| error.to_tool_result()), is_error).await
    }

    async fn with_waiting_children(&self, mut reply: Value, is_error: bool) -> CallToolResponse {
        let (open, desktop) = (self.parent.prompts().await, self.parent.backend.desktop());
        if !open.is_empty() {
            let describe = |(place, prompt): (usize, &Prompt)| match place {
                ..MAX_DESCRIBED_PROMPTS => {
                    json!({"child_session_id": prompt.session_id, "needs": forms::summary(prompt)})
                }
                _ => json!({"child_session_id": prompt.session_id}),
            };
            reply["waiting_for_user"] = open.iter().take(MAX_WAITING_IDS).enumerate().map(describe).collect();
            let place = if desktop.is_some() { " in the desktop, which `midcourse open` opens" } else { "" };
            reply["notice"] = json!(format!(
                "{} for an answer that only the user can give{place}. Tell the user.",
                if open.len() == 1 { "1 call waits".into() } else { format!("{} calls wait", open.len()) }
            ));
        }
        if let Some(address) = desktop {
            reply["desktop"] = address.into();
        }
        let result = if is_error { CallToolResult::structured_error(reply) } else { CallToolResult::structured(reply) };
        CallToolResponse::Complete(result)
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("midcourse", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if let Some(client) = context.peer.peer_info() {
            let (can, version) = (client.capabilities.clone(), client.protocol_version.clone());
            self.prompts.record_capabilities(&context.peer, Some(can), Some(version), Some(client.client_info.clone()));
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
        let longest_wait = self.longest_wait(&context);
        Ok(ListToolsResult::with_all_items(SPECS.iter().map(|spec| describe(spec, &types, longest_wait)).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.record_capabilities(&context);
        if let Some(responses) = request.input_responses {
            self.prompts.take_responses(responses).await;
        }
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        match &*request.name {
            SPAWN => Ok(self.spawn(&arguments).await),
            WAIT => Ok(self.wait(arguments, &context).await),
            name if SPECS.iter().any(|spec| spec.name == name) => {
                Ok(self.reply(self.parent.call(name, &arguments, None).await).await)
            }
            name => Err(ErrorData::invalid_params(format!("Unknown tool `{name:.80}`."), None)),
        }
    }
}

/// A value that is no number stays, for the runtime to refuse.
fn shorten(timeout: &mut Value, longest: Duration) {
    let asked = timeout.as_f64().or_else(|| timeout.as_str()?.trim().parse().ok());
    if timeout.is_null() || asked.is_some_and(|seconds| seconds > longest.as_secs_f64()) {
        *timeout = longest.as_secs_f64().into();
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
            shorten(&mut asked, USUAL_WAIT);
            assert_eq!(asked, expected);
        }
    }
}
