//! An MCP client as the parent: through `midcourse mcp`, with a server and without one, and through `/mcp`.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rmcp::model::*;
use rmcp::service::{NotificationContext, PeerRequestOptions, RequestContext, RequestHandle, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ClientLifecycleMode, ClientServiceExt, ErrorData, RoleClient};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::rig::{Child, Rig, TOKEN, pluck, within};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    OwnProcess,
    Background,
    ThroughServer,
    Http,
}

const WAYS: [Way; 4] = [Way::OwnProcess, Way::Background, Way::ThroughServer, Way::Http];

/// The protocol with a handshake, and the one without.
#[derive(Clone, Copy, Default)]
struct Abilities {
    is_modern: bool,
    elicits: bool,
}

type Form = (Value, oneshot::Sender<ElicitResult>, RequestContext<RoleClient>);

/// Passes on to the test what the server sends unasked.
struct Listener {
    elicits: bool,
    progress: mpsc::UnboundedSender<String>,
    forms: mpsc::UnboundedSender<Form>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let can = if self.elicits { json!({"elicitation": {}}) } else { json!({}) };
        ClientConfig::new(serde_json::from_value(can).unwrap(), Implementation::new("tester", "1"))
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        _ = self.progress.send(progress.message.unwrap());
    }

    async fn create_elicitation(
        &self,
        form: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (sender, filled) = oneshot::channel();
        _ = self.forms.send((json!(form), sender, context));
        match filled.await {
            Ok(result) => Ok(result),
            Err(_) => std::future::pending().await,
        }
    }
}

struct Parent {
    service: RunningService<RoleClient, Listener>,
    process: Option<tokio::process::Child>,
    progress: Mutex<mpsc::UnboundedReceiver<String>>,
    forms: Mutex<mpsc::UnboundedReceiver<Form>>,
}

async fn rig_for(way: Way) -> Rig {
    rig_with(way, &[]).await
}

async fn rig_with(way: Way, settings: &[(&str, &str)]) -> Rig {
    let mut rig = Rig::new().await;
    for (name, value) in settings {
        rig.set(name, value);
    }
    if way == Way::OwnProcess {
        rig.set("token", "");
    } else if way != Way::Background {
        rig.serve().await;
        let address = rig.address.clone();
        rig.set("listen", address);
    }
    std::fs::create_dir(project(&rig)).unwrap();
    rig
}

fn project(rig: &Rig) -> PathBuf {
    rig.folder().canonicalize().unwrap().join("project")
}

impl Parent {
    async fn connect(rig: &Rig, way: Way) -> Self {
        Self::connect_with(rig, way, Abilities::default(), &[]).await
    }

    async fn connect_with(rig: &Rig, way: Way, can: Abilities, flags: &[&str]) -> Self {
        let (progress, forms) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let listener = Listener { elicits: can.elicits, progress: progress.0, forms: forms.0 };
        let lifecycle = match can.is_modern {
            true => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] },
            false => ClientLifecycleMode::Initialize,
        };
        let (service, process) = if way == Way::Http {
            let url = format!("http://{}/mcp?workspace={}", rig.address, project(rig).display());
            let http = actors::http_client(&url).no_proxy().build().unwrap();
            let config = StreamableHttpClientTransportConfig::with_uri(url).auth_header(TOKEN);
            let transport = StreamableHttpClientTransport::with_client(http, config);
            (within("a handshake", listener.serve_with_lifecycle(transport, lifecycle)).await, None)
        } else {
            let mut command = rig.command(&["mcp"]);
            command.args((way == Way::OwnProcess).then_some("--standalone"));
            command.args(flags).current_dir(project(rig)).stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut process = command.stderr(Stdio::null()).spawn().unwrap();
            let pipes = (process.stdout.take().unwrap(), process.stdin.take().unwrap());
            (within("a handshake", listener.serve_with_lifecycle(pipes, lifecycle)).await, Some(process))
        };
        Self { service: service.unwrap(), process, progress: progress.1.into(), forms: forms.1.into() }
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> Value {
        let request = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        let result = within(tool, self.service.call_tool(request)).await.unwrap();
        let value: Value = serde_json::from_str(&result.content[0].as_text().unwrap().text).unwrap();
        assert_eq!(result.is_error == Some(true), value["code"].is_string(), "{value}");
        value
    }

    async fn spawn(&self, rig: &Rig, tag: &str) -> Child {
        let task = json!({"agent_type": "coder", "task": format!("[[{tag}]] first task")});
        rig.child(&self.call("spawn_subagent", task).await, tag).await
    }

    /// Returns once the wait has reported on its one running child.
    async fn start_waiting(&self) -> RequestHandle<RoleClient> {
        let request = CallToolRequest::new(CallToolRequestParams::new("wait_subagents"));
        let wait = self.service.send_cancellable_request(request.into(), PeerRequestOptions::no_options()).await;
        let progress = within("progress", self.progress.lock().await.recv()).await.unwrap();
        assert!(progress.starts_with("1 running; coder #") && progress.contains("model call"), "{progress}");
        wait.unwrap()
    }

    async fn results(&self) -> Value {
        pluck(&self.call("wait_subagents", json!({})).await["results"], "result")
    }

    async fn form(&self) -> Form {
        within("an elicitation", self.forms.lock().await.recv()).await.unwrap()
    }

    async fn leave(mut self) {
        self.service.close_with_timeout(Duration::from_secs(30)).await.unwrap();
        if let Some(process) = &mut self.process {
            assert!(within("the exit", process.wait()).await.unwrap().success());
        }
    }
}

fn accept(content: Value) -> ElicitResult {
    ElicitResult::new(ElicitationAction::Accept).with_content(content)
}

#[tokio::test]
async fn a_client_spawns_corrects_and_waits_and_its_child_works_in_its_folder() {
    for (way, is_modern) in WAYS.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let rig = rig_for(way).await;
        std::fs::create_dir_all(project(&rig).join(".claude/agents")).unwrap();
        let poet = "---\nname: poet\ndescription: Rhymes\n---\nRhyme.";
        std::fs::write(project(&rig).join(".claude/agents/poet.md"), poet).unwrap();
        let parent = Parent::connect_with(&rig, way, Abilities { is_modern, elicits: false }, &[]).await;
        let tools = json!(parent.service.list_all_tools().await.unwrap());
        let names = ["spawn_subagent", "subagent_followup", "check_subagent", "cancel_subagent", "wait_subagents"];
        assert_eq!(pluck(&tools, "name"), json!(names));
        assert!(tools[0]["description"].as_str().unwrap().contains("\n- poet: Rhymes"), "{tools}");

        let first = parent.spawn(&rig, "child").await;
        let corrected = parent.call("subagent_followup", json!({"child_session_id": first.id, "task": "Other"})).await;
        assert_eq!(corrected["corrected"], true, "{way:?}");
        first.turn.hung_up().await;
        rig.model.next("child").await.call("write_file", json!({"path": "a.txt", "content": "here"})).await;
        rig.model.next("child").await.finish("Done").await;
        assert_eq!((parent.results().await, parent.results().await), (json!(["Done"]), json!([])));
        assert_eq!(std::fs::read_to_string(project(&rig).join("a.txt")).unwrap(), "here");

        assert_eq!(parent.call("check_subagent", json!({"task_id": 999})).await["code"], "not_found");
        let unknown = parent.service.call_tool(CallToolRequestParams::new("delegate")).await.unwrap_err();
        assert!(unknown.to_string().contains("Unknown tool `delegate`"), "{unknown}");
    }
}

#[tokio::test]
async fn a_cancelled_wait_claims_nothing() {
    for way in WAYS {
        let rig = rig_with(way, &[("max_open_requests", "2")]).await;
        let parent = Parent::connect(&rig, way).await;
        let child = parent.spawn(&rig, "child").await;
        parent.start_waiting().await.cancel(None).await.unwrap();
        // Two more waits fit only once the first has gone.
        let probe = || parent.call("wait_subagents", json!({"timeout_seconds": 0.1}));
        within("the wait's end", async {
            while pluck(&json!(tokio::join!(probe(), probe())), "success") != json!([true, true]) {}
        })
        .await;
        child.turn.finish("Kept").await;
        assert_eq!(parent.results().await, json!(["Kept"]), "{way:?}");
    }
}

#[tokio::test]
async fn a_client_that_leaves_in_a_wait_finds_its_child_again() {
    for way in WAYS {
        let rig = rig_for(way).await;
        let parent = Parent::connect(&rig, way).await;
        let mut turn = parent.spawn(&rig, "child").await.turn;
        let _wait = parent.start_waiting().await;
        parent.leave().await;

        let parent = Parent::connect(&rig, way).await;
        if way == Way::OwnProcess {
            turn = rig.model.next("child").await;
        } else {
            let title = if way == Way::Http { "MCP: tester" } else { "MCP: project" };
            assert_eq!(pluck(&rig.background().await.get("/sessions").await, "title"), json!([title]));
        }
        turn.finish("Still here").await;
        assert_eq!(parent.results().await, json!(["Still here"]), "{way:?}");
    }
}

#[tokio::test]
async fn two_clients_in_one_folder_keep_their_own_children() {
    for way in [Way::OwnProcess, Way::ThroughServer] {
        let rig = rig_for(way).await;
        let (first, second) = (Parent::connect(&rig, way).await, Parent::connect(&rig, way).await);
        first.spawn(&rig, "child").await.turn.finish("Mine").await;
        assert_eq!((second.results().await, first.results().await), (json!([]), json!(["Mine"])));
    }
}

#[tokio::test]
async fn a_server_on_the_same_data_is_found_with_no_address_and_no_token() {
    let mut rig = rig_for(Way::ThroughServer).await;
    rig.set("listen", "127.0.0.1:0").set("token", "");
    let parent = Parent::connect(&rig, Way::ThroughServer).await;
    let _child = parent.spawn(&rig, "child").await;
    assert_eq!(pluck(&rig.get("/sessions").await, "title"), json!(["MCP: project"]));
    parent.leave().await;
    assert_eq!(rig.run(&["token", "list"]).await.unwrap().lines().count(), 1);

    rig.signal(rustix::process::Signal::KILL).await;
    assert_eq!(rig.run(&["status"]).await.unwrap(), "No server is running.");
}

#[tokio::test]
async fn a_client_whose_session_is_deleted_gets_a_new_one() {
    let rig = rig_for(Way::ThroughServer).await;
    let parent = Parent::connect(&rig, Way::ThroughServer).await;
    let _child = parent.spawn(&rig, "child").await;
    rig.data("DELETE", &format!("/sessions/{}", rig.get("/sessions").await[0]["id"]), Value::Null).await;
    assert_eq!(parent.call("check_subagent", json!({})).await["background_subagents"], json!([]));
}

#[tokio::test]
async fn the_children_of_a_user_who_is_no_admin_work_through_the_clients_process() {
    let mut rig = rig_for(Way::ThroughServer).await;
    let user = rig.add_user("member").await;
    rig.set("token", &user.token);
    let parent = Parent::connect(&rig, Way::ThroughServer).await;
    parent.spawn(&rig, "child").await.turn.call("write_file", json!({"path": "a.txt", "content": "here"})).await;
    rig.model.next("child").await;
    assert_eq!(std::fs::read_to_string(project(&rig).join("a.txt")).unwrap(), "here");
    assert_eq!(pluck(&user.get("/sessions").await, "executionMode"), json!(["LOCAL"]));
}

#[tokio::test]
async fn prompts_go_to_the_client_as_elicitations() {
    for (way, is_modern) in [Way::OwnProcess, Way::Background].into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let (rig, can) = (rig_for(way).await, Abilities { is_modern, elicits: true });
        let parent = Parent::connect_with(&rig, way, can, &["--permission", "read-only"]).await;
        let child = parent.spawn(&rig, "child").await;
        let work = async {
            let write = json!({"path": "a.txt", "content": "approved"});
            child.turn.call("write_file", write.clone()).await;
            let (form, fill, _) = parent.form().await;
            let message = form["message"].as_str().unwrap();
            assert!(message.contains("asks to use write_file") && message.ends_with("+ approved"), "{message}");
            fill.send(ElicitResult::new(ElicitationAction::Decline)).unwrap();
            let turn = rig.model.next("child").await;
            assert!(turn.result().to_string().contains("declined") && !project(&rig).join("a.txt").exists());

            turn.call("write_file", write).await;
            parent.form().await.1.send(accept(json!({}))).unwrap();
            let options = json!([{"label": "L"}, {"label": "R"}]);
            let one = json!({"question": "Which?", "options": options});
            let several = json!({"question": "Which too?", "options": options, "multiSelect": true});
            rig.model.next("child").await.call("ask_user_questions", json!({"questions": [one, several]})).await;
            parent.form().await.1.send(accept(json!({"q1": "R", "q2_1": true, "q2_text": "Up"}))).unwrap();
            let turn = rig.model.next("child").await;
            let answers = &turn.result()["answers"];
            assert_eq!(
                (pluck(answers, "selectedLabels"), &answers[1]["customInput"]),
                (json!([["R"], ["L"]]), &json!("Up"))
            );
            turn.finish("Done").await;
        };
        assert_eq!(tokio::join!(parent.results(), work).0, json!(["Done"]));
        assert!(project(&rig).join("a.txt").exists());
    }
}

#[tokio::test]
async fn a_correction_withdraws_an_open_elicitation() {
    let (rig, can) = (rig_for(Way::OwnProcess).await, Abilities { is_modern: false, elicits: true });
    let parent = Parent::connect_with(&rig, Way::OwnProcess, can, &[]).await;
    let child = parent.spawn(&rig, "child").await;
    child.turn.call("ask_user_questions", json!({"questions": [{"question": "Why?"}]})).await;
    let (_, _fill, request) = parent.form().await;
    parent.call("subagent_followup", json!({"child_session_id": child.id, "task": "Never mind"})).await;
    within("the cancellation", request.ct.cancelled()).await;
}

#[tokio::test]
async fn a_client_that_cannot_ask_has_an_approval_denied_with_the_reason() {
    let rig = rig_for(Way::OwnProcess).await;
    let parent =
        Parent::connect_with(&rig, Way::OwnProcess, Abilities::default(), &["--permission", "read-only"]).await;
    parent.spawn(&rig, "child").await.turn.call("write_file", json!({"path": "a.txt", "content": ""})).await;
    assert!(rig.model.next("child").await.result().to_string().contains("takes no elicitations"));
}

#[tokio::test]
async fn a_padded_wait_is_refused_rather_than_held() {
    let rig = Rig::serving().await;
    let url = format!("http://{}/mcp", rig.address);
    let params = json!({"name": "wait_subagents", "arguments": {"padding": " ".repeat(70_000)}});
    let request = actors::http_client(&url).no_proxy().build().unwrap().post(url).bearer_auth(crate::rig::TOKEN);
    let reply = request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})).send();
    assert_eq!(reply.await.unwrap().status(), 413);
}

#[tokio::test]
async fn a_wrong_token_is_refused_on_both_transports() {
    let mut rig = rig_for(Way::ThroughServer).await;
    let url = format!("http://{}/mcp", rig.address);
    let request = actors::http_client(&url).no_proxy().build().unwrap().post(url).bearer_auth("wrong");
    assert_eq!(request.json(&json!({})).send().await.unwrap().status(), 401);
    let error = rig.set("token", "wrong").run(&["mcp"]).await.unwrap_err();
    assert!(error.contains("refused the token"), "{error}");
}

#[tokio::test]
async fn standalone_the_command_says_so_and_prints_nothing_else() {
    let output = within("the exit", Rig::new().await.command(&["mcp", "--standalone"]).output()).await.unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
    assert!(String::from_utf8(output.stderr).unwrap().contains("Subagents run in this process"));
}

#[tokio::test]
async fn the_demo_plays_for_a_client_only_where_it_is_named() {
    for (way, model) in WAYS.into_iter().flat_map(|way| [(way, ""), (way, "demo")]) {
        let rig = rig_with(way, &[("model", model), ("model_url", ""), ("model_key", "")]).await;
        let parent = Parent::connect(&rig, way).await;
        let arguments = json!({"agent_type": "researcher", "task": "Look"}).as_object().unwrap().clone();
        let spawn = parent.service.call_tool(CallToolRequestParams::new("spawn_subagent").with_arguments(arguments));
        let result = json!(within("a spawn", spawn).await.unwrap());
        let is_refused = result["isError"] == true && result.to_string().contains("midcourse setup");
        assert_eq!(is_refused, model.is_empty(), "{way:?}: {result}");
    }
}

#[tokio::test]
async fn a_child_that_waits_for_the_user_ends_a_wait_and_is_named_in_every_reply() {
    for (way, elicits) in [(Way::Background, false), (Way::Background, true), (Way::Http, false)] {
        let rig = rig_for(way).await;
        let parent = Parent::connect_with(&rig, way, Abilities { is_modern: false, elicits }, &[]).await;
        let child = parent.spawn(&rig, "child").await;
        let ask = async {
            child.turn.call("ask_user_questions", json!({"questions": [{"question": "Why?"}]})).await;
            if elicits {
                parent.form().await.1.send(ElicitResult::new(ElicitationAction::Cancel)).unwrap();
            }
        };
        let (waited, ()) = tokio::join!(parent.call("wait_subagents", json!({})), ask);
        assert_eq!((&waited["all_completed"], &waited["timed_out"]), (&json!(false), &json!(false)));
        for reply in [waited, parent.call("check_subagent", json!({})).await] {
            assert_eq!(
                reply["waiting_for_user"],
                json!([{"child_session_id": child.id, "needs": "An answer to: Why?"}])
            );
            assert_eq!(reply["desktop"], format!("http://{}", rig.background().await.address));
        }
    }
}

#[tokio::test]
async fn long_reports_all_arrive_and_no_reply_is_long_enough_to_be_cut() {
    for way in [Way::OwnProcess, Way::Background] {
        let rig = rig_for(way).await;
        let parent = Parent::connect(&rig, way).await;
        for _ in 0..6 {
            parent.spawn(&rig, "child").await.turn.finish(&"字".repeat(15_000)).await;
        }
        let mut reports = Vec::new();
        while reports.len() < 6 {
            let waited = parent.call("wait_subagents", json!({})).await;
            assert!(waited.to_string().len() < 40_000 && waited["completed"] != 0);
            reports.extend(waited["results"].as_array().unwrap().clone());
        }
        assert!(reports.iter().all(|report| report["next_offset"].is_number()));
    }
}

#[tokio::test]
async fn what_a_client_left_unfinished_with_no_server_is_found_by_its_next_start() {
    let mut rig = rig_for(Way::OwnProcess).await;
    let parent = Parent::connect(rig.set("database_url", ""), Way::OwnProcess).await;
    let _cut_short = parent.spawn(&rig, "child").await;
    parent.leave().await;
    let parent = Parent::connect(&rig, Way::Background).await;
    rig.model.next("child").await.finish("Found").await;
    assert_eq!(parent.results().await, json!(["Found"]));
}
