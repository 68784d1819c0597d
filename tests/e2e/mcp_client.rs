//! Sessions that call an MCP server's tools. The server lives in the test, behind a process that relays its streams.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::rig::{MODEL_KEY, Rig, TOKEN, Turn, pluck, within};

const TOOL: &str = "mcp__notes__add_note";
pub const ALLOWED: &str = "[mcp]\nallow = ['mcp__notes']";

/// Reports its id and its environment on the first line, and outlasts the end of its input.
const RELAY: &str = "exec 3<>/dev/tcp/127.0.0.1/$1; echo $$ $(env) >&3; cat <&3 & cat >&3; sleep 600";

/// One call, which stays open until the test answers it.
pub struct Call {
    arguments: Value,
    pub process: Pid,
    environment: String,
    cancelled: CancellationToken,
    reply: oneshot::Sender<&'static str>,
}

struct Notes {
    greeting: String,
    calls: mpsc::UnboundedSender<Call>,
    listings: Arc<AtomicUsize>,
}

impl ServerHandler for Notes {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_instructions("BE BRIEF")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let description = format!("Listing {}", self.listings.fetch_add(1, Ordering::Relaxed) + 1);
        Ok(ListToolsResult::with_all_items(vec![Tool::new("add.note", description, JsonObject::new())]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        assert_eq!(request.name, "add.note");
        let (id, environment) = self.greeting.split_once(' ').unwrap();
        let (process, (reply, text)) = (Pid::from_raw(id.parse().unwrap()).unwrap(), oneshot::channel());
        let arguments = json!(request.arguments);
        _ = self.calls.send(Call { arguments, process, environment: environment.into(), cancelled: context.ct, reply });
        Ok(CallToolResult::success(vec![ContentBlock::text(text.await.unwrap_or_default())]).into())
    }
}

pub struct Server(mpsc::UnboundedReceiver<Call>);

impl Server {
    async fn next(&mut self) -> Call {
        within("an MCP call", self.0.recv()).await.unwrap()
    }

    /// Has the model call the tool, and returns the call as the server got it.
    pub async fn called_by(&mut self, turn: Turn) -> Call {
        turn.call(TOOL, json!({"text": "hello"})).await;
        self.next().await
    }
}

pub async fn serving(configuration: &str) -> Rig {
    let mut rig = Rig::new().await;
    let file = rig.folder().join("config.toml");
    std::fs::write(&file, configuration).unwrap();
    rig.set("config", file.display()).serve().await;
    rig
}

pub async fn with_notes(configuration: &str) -> (Rig, Server) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let arguments = json!(["-c", RELAY, "relay", listener.local_addr().unwrap().port().to_string()]);
    let (calls, received) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let listings = Arc::<AtomicUsize>::default();
        while let Ok((stream, _)) = listener.accept().await {
            let (mut stream, mut greeting) = (BufReader::new(stream), String::new());
            stream.read_line(&mut greeting).await.unwrap();
            let notes = Notes { greeting, calls: calls.clone(), listings: listings.clone() };
            tokio::spawn(async { notes.serve(stream).await.unwrap().waiting().await });
        }
    });
    let server =
        format!("[mcp.servers.notes]\ncommand = 'bash'\nargs = {arguments}\nenv.GIVEN = '${{MIDCOURSE_MODEL}}'");
    (serving(&format!("{configuration}\n{server}")).await, Server(received))
}

pub fn mcp_tools(turn: &Turn) -> Vec<Value> {
    let tools = turn.body["tools"].as_array().unwrap().iter().map(|tool| tool["function"].clone());
    tools.filter(|tool| tool["name"].as_str().unwrap().starts_with("mcp__")).collect()
}

#[tokio::test]
async fn a_tree_shares_one_process_which_has_no_secret_and_which_no_other_tree_uses() {
    let (rig, mut server) = with_notes(ALLOWED).await;
    let parent = rig.session().await;
    assert!(mcp_tools(&rig.spawn(parent, "researcher", "reader").await.turn).is_empty());
    let first = server.called_by(rig.spawn(parent, "coder", "first").await.turn).await;
    let second = server.called_by(rig.spawn(parent, "coder", "second").await.turn).await;
    let own = server.called_by(rig.begin(parent, "parent").await).await;
    let other = server.called_by(rig.begin(rig.session().await, "other").await).await;
    assert!(first.process == second.process && first.process == own.process && first.process != other.process);

    assert_eq!(first.arguments, json!({"text": "hello"}));
    let environment = first.environment;
    assert!(environment.contains("GIVEN=fake") && !environment.contains(TOKEN) && !environment.contains(MODEL_KEY));
    second.reply.send("Noted").unwrap();
    assert_eq!(rig.model.next("second").await.result(), "Noted");
}

#[tokio::test]
async fn a_servers_instructions_reach_the_agents_that_have_its_tools() {
    let (rig, _server) = with_notes(ALLOWED).await;
    let parent = rig.session().await;
    assert!(rig.begin(parent, "parent").await.text().contains("BE BRIEF"));
    for (agent, is_told) in [("coder", true), ("researcher", false)] {
        assert_eq!(rig.spawn(parent, agent, agent).await.turn.text().contains("BE BRIEF"), is_told);
    }
}

#[tokio::test]
async fn a_call_asks_as_the_permission_table_says_and_an_approval_can_be_remembered() {
    for (configuration, level, asks) in
        [("", "READ_WRITE", true), ("", "FULL", false), (ALLOWED, "READ_WRITE", false), (ALLOWED, "READ_ONLY", true)]
    {
        let (rig, mut server) = with_notes(configuration).await;
        let session = rig.session_with(json!({"permissionLevel": level})).await;
        let mut socket = rig.watch(session).await;
        rig.begin(session, "parent").await.call(TOOL, json!({})).await;
        if asks {
            let request = socket.expect("approval_request", session, json!({"toolName": TOOL})).await;
            assert!(server.0.is_empty());
            let decision = json!({"requestId": request["requestId"], "approved": true, "remember": true});
            rig.post(&format!("/sessions/{session}/approvals"), decision).await;
        }
        server.next().await.reply.send("Once").unwrap();
        server.called_by(rig.model.next("parent").await).await.reply.send("Twice").unwrap();
        assert_eq!(rig.model.next("parent").await.result(), "Twice");
    }
}

#[tokio::test]
async fn a_correction_or_a_timeout_cancels_the_call_and_says_that_it_may_still_work() {
    for (limits, expected) in [("", "Interrupted"), ("[limits]\nmcp_call_secs = 1", "mcp_call_secs")] {
        let (rig, mut server) = with_notes(&format!("{ALLOWED}\n{limits}")).await;
        let parent = rig.session().await;
        let child = rig.spawn(parent, "coder", "child").await;
        let call = server.called_by(child.turn).await;
        if limits.is_empty() {
            rig.tool(parent, "subagent_followup", json!({"child_session_id": child.id, "task": "Stop that"})).await;
        }
        within("the cancellation", call.cancelled.cancelled()).await;
        let error = rig.model.next("child").await.result()["error"].to_string();
        assert!(error.contains(expected) && error.contains("may still be working"), "{error}");
    }
}

#[tokio::test]
async fn a_dead_server_is_a_tool_error_and_is_started_again() {
    let (rig, mut server) = with_notes(ALLOWED).await;
    let first = server.called_by(rig.begin(rig.session().await, "parent").await).await;
    kill_process(first.process, Signal::KILL).unwrap();
    let turn = rig.model.next("parent").await;
    assert!(turn.text().contains("notes failed during the call (It exited with code 137.)"), "{}", turn.text());
    assert_ne!(server.called_by(turn).await.process, first.process);
}

#[tokio::test]
async fn a_crash_ends_the_server_repeats_no_call_and_changes_no_tool() {
    let (mut rig, mut server) = with_notes(ALLOWED).await;
    let session = rig.session().await;
    let turn = rig.begin(session, "parent").await;
    let tools = mcp_tools(&turn);
    let parameters = json!({"type": "object", "properties": {}});
    assert_eq!(tools, [json!({"name": TOOL, "description": "Listing 1", "parameters": parameters})]);
    let call = server.called_by(turn).await;

    rig.crash().await;
    let turn = rig.model.next("parent").await;
    assert!(test_kill_process(call.process).is_err());
    assert!(turn.text().contains("outcome unknown") && server.0.is_empty());
    assert_eq!(mcp_tools(&turn), tools);
    assert_eq!(mcp_tools(&rig.begin(rig.session().await, "new").await)[0]["description"], "Listing 2");
    assert_eq!(mcp_tools(&rig.spawn(session, "coder", "child").await.turn), tools);
}

#[tokio::test]
async fn a_server_that_does_not_start_costs_a_warning_and_not_the_session() {
    let rig = serving("[limits]\nmcp_start_secs = 0.1\n[mcp.servers.mute]\ncommand = 'sleep'\nargs = ['600']").await;
    let session = rig.session().await;
    let warning =
        "This session lacks tools of the MCP server mute: it did not list its tools within 0.1 s (mcp_start_secs)";
    let turn = rig.begin(session, "parent").await;
    assert_eq!(pluck(&rig.messages(session).await, "content"), json!([warning, "[[parent]] begin"]));
    assert!(mcp_tools(&turn).is_empty() && !turn.text().contains(warning));
}

#[tokio::test]
async fn an_http_server_gets_its_headers_and_its_death_is_a_tool_error() {
    let mut far = Rig::serving().await;
    let entry = format!("url = 'http://{}/mcp'\nheaders.Authorization = 'Bearer ${{MIDCOURSE_TOKEN}}'", far.address);
    let rig = serving(&format!("[mcp]\nallow = ['mcp__*']\n[mcp.servers.far]\n{entry}")).await;
    let task = json!({"agent_type": "coder", "task": "[[child]] work"});
    rig.begin(rig.session().await, "parent").await.call("mcp__far__spawn_subagent", task).await;
    let (_child, turn) = (far.model.next("child").await, rig.model.next("parent").await);
    assert_eq!(turn.result()["status"], "RUNNING");

    turn.call("mcp__far__wait_subagents", json!({})).await;
    far.signal(Signal::KILL).await;
    let error = rig.model.next("parent").await.result()["error"].to_string();
    assert!(error.contains("the MCP server far failed"), "{error}");
}

#[tokio::test]
async fn a_tool_whose_schema_is_refused_is_left_out_with_a_warning() {
    let (rig, _server) = with_notes(ALLOWED).await;
    let session = rig.session().await;
    let turn = rig.begin(session, "parent").await;
    let offered = turn.body["tools"].as_array().unwrap().len();
    turn.fail(400, &format!("Invalid schema for function '{TOOL}': array schema missing items")).await;
    let turn = rig.model.next("parent").await;
    assert_eq!((mcp_tools(&turn).len(), turn.body["tools"].as_array().unwrap().len()), (0, offered - 1));
    let metadata = json!({"warning": true, "leftOut": {"kind": "tool", "name": TOOL}});
    assert_eq!(rig.messages(session).await[1]["metadata"], metadata);
}
