//! Any node serves any client.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::three_nodes;
use crate::rig::services::{new_database, setting, sql};
use crate::rig::{Api, Rig, Socket, pluck, within};

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_child_is_started_on_one_node_watched_on_another_and_corrected_on_a_third() {
    let ([a, b, c], _) = three_nodes(10).await;
    let parent = b.session().await;
    let (turn, mut socket, mut bystander) = (a.begin(parent, "parent").await, b.watch(parent).await, c.socket().await);
    bystander.expect("session_tree_status", parent, json!({"treeRunning": true})).await;
    let mut child = c.spawn(parent, "researcher", "child").await;
    // Past NATS's limit of 1 MiB, as an event and then in a snapshot.
    let long = "long ".repeat(300_000);
    child.turn.say(&long).await;
    socket.expect_text(child.id, &long).await;
    assert_eq!(c.socket().await.subscribe(child.id).await["partial"]["content"], long);

    let corrected = c.tool(parent, "subagent_followup", json!({"child_session_id": child.id, "task": "instead"})).await;
    assert_eq!(corrected["corrected"], true);
    child.turn.hung_up().await;
    let mut second = a.model.next("child").await;
    for number in 0..200 {
        second.say(&format!("{number} ")).await;
    }
    second.finish("RESULT").await;
    socket.expect_text(child.id, "RESULT").await;
    let numbers: String = (0..200).map(|number| format!("{number} ")).collect();
    assert!(socket.streamed(child.id) == long + &numbers + "RESULT");

    turn.finish("I will wait.").await;
    a.model.next("parent").await.finish("Done.").await;
    bystander.expect("session_tree_status", parent, json!({"treeRunning": false})).await;
    assert_eq!(pluck(&c.executions(parent).await, "deliveryStatus"), json!(["SUPPRESSED", "DELIVERED"]));

    let side = json!({"content": "[[side]] aside"});
    socket.send(json!({"type": "create_side_session", "sessionId": parent, "data": side})).await;
    let side = socket.expect("side_session_created", parent, json!({})).await["sideSessionId"].as_i64().unwrap();
    let mut turn = a.model.next("side").await;
    turn.say("on the side").await;
    assert!(socket.shows(side, "on the side").await);
    c.data("DELETE", &format!("/sessions/{parent}"), Value::Null).await;
    bystander.expect("session_deleted", parent, json!({})).await;
    assert!(
        [a, b, c].iter().all(|node| !node.log().contains("the-services-password") && !node.log().contains("ERROR"))
    );
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_request_that_is_repeated_on_every_node_at_once_is_carried_out_once() {
    let (nodes, _) = three_nodes(10).await;
    let everywhere = async |path: &str, body: Value| {
        let post = |node: &Rig| Api::reply(node.build("POST", path).header("Idempotency-Key", "same").json(&body));
        let replies = futures::future::join_all(nodes.iter().map(post)).await;
        assert!(replies.iter().all(|reply| reply.0 == 200 && *reply == replies[0]), "{replies:?}");
        replies[0].1["data"].clone()
    };
    let parent = everywhere("/sessions", json!({"title": "repeated"})).await["id"].as_i64().unwrap();
    assert_eq!(pluck(&nodes[1].get("/sessions?keyword=repeated").await, "id"), json!([parent]));
    let task = json!({"agent_type": "coder", "task": "task"});
    let spawned = everywhere(&format!("/sessions/{parent}/tools/spawn_subagent"), task).await;
    assert_eq!(pluck(&nodes[1].executions(parent).await, "id"), json!([spawned["task_id"]]));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn prompts_settings_stops_and_revocations_reach_across_nodes() {
    let ([a, b, c], _) = three_nodes(10).await;
    let parent = c.session().await;
    let (child, mut socket) = (a.spawn(parent, "coder", "child").await, b.watch(parent).await);
    c.data("PATCH", &format!("/sessions/{parent}"), json!({"permissionLevel": "READ_ONLY"})).await;
    assert_eq!(socket.expect("session_updated", parent, json!({})).await["session"]["permissionLevel"], "READ_ONLY");

    socket.subscribe(child.id).await;
    let question = json!({"question": "Which way?", "header": "Way", "options": [{"label": "L"}, {"label": "R"}]});
    child.turn.call("ask_user_questions", json!({"questions": [question]})).await;
    let request = socket.expect("ask_user_questions", child.id, json!({})).await["requestId"].take();
    let answers = json!([{"question": "Which way?", "selectedLabels": ["R"]}]);
    c.post(&format!("/sessions/{}/answers", child.id), json!({"requestId": request, "answers": answers})).await;
    let turn = a.model.next("child").await;
    assert_eq!(turn.result()["answers"], answers);

    turn.call("write_file", json!({"path": "file", "content": "approved"})).await;
    let request = socket.expect("approval_request", child.id, json!({})).await["requestId"].take();
    let decision = json!({"requestId": request, "approved": true});
    socket.send(json!({"type": "approval_result", "sessionId": child.id, "data": decision})).await;
    let turn = a.model.next("child").await;
    assert_eq!(std::fs::read_to_string(b.workspace(parent).await.join("file")).unwrap(), "approved");

    let (status, reply) = c.request("POST", &format!("/sessions/{parent}/tools/cancel_subagent"), json!({})).await;
    assert_eq!((status, &reply["reason"]), (400, &json!("invalid_arguments")));
    c.post(&format!("/sessions/{parent}/cancel"), Value::Null).await;
    turn.hung_up().await;
    socket.expect("session_status", child.id, json!({"endReason": "PARENT_STOPPED"})).await;

    let issued = c.post("/tokens", json!({})).await;
    let mut revoked = b.with_token(issued["token"].as_str().unwrap()).socket().await;
    a.data("DELETE", &format!("/tokens/{}", issued["id"]), Value::Null).await;
    assert_eq!(revoked.closed().await, Some(1008));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_wait_whose_client_has_left_another_node_claims_nothing_and_can_be_repeated() {
    let ([a, b, c], _) = three_nodes(10).await;
    let parent = a.session().await;
    let child = a.spawn(parent, "researcher", "child").await;
    let path = format!("/sessions/{parent}/tools/wait_subagents");
    let wait = |node: &Rig| node.build("POST", &path).header("Idempotency-Key", "same");
    assert!(wait(&b).timeout(std::time::Duration::from_millis(500)).send().await.unwrap_err().is_timeout());
    // The repeat gets its turn only once the first has been dropped.
    assert_eq!(Api::reply(wait(&c).json(&json!({"timeout_seconds": 0}))).await.1["data"]["timed_out"], true);

    child.turn.finish("RESULT").await;
    b.phase(child.id, "COMPLETED").await;
    assert_eq!(pluck(&b.tool(parent, "wait_subagents", json!({})).await["results"], "result"), json!(["RESULT"]));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn an_executor_serves_a_tree_on_another_node_and_is_dropped_if_that_dies_during_a_call() {
    let ([mut a, b, _c], url) = three_nodes(600).await;
    let mut executor = Socket::open(&b, "client=executor&executorId=laptop").await.unwrap();
    let session = a.session_with(json!({"executionMode": "LOCAL", "workspace": "/project"})).await;
    a.begin(session, "local").await.call("read_file", json!({"path": "one"})).await;
    let request = executor.expect("tool_execute", session, json!({})).await["requestId"].take();
    executor.send(json!({"type": "tool_result", "requestId": request, "result": "CONTENT"})).await;
    let turn = a.model.next("local").await;
    assert_eq!(turn.result(), "CONTENT");

    turn.call("write_file", json!({"path": "two", "content": ""})).await;
    executor.expect("tool_execute", session, json!({"toolName": "write_file"})).await;
    a.signal(Signal::KILL).await;
    // Long before silence would show it.
    assert_eq!(executor.closed().await, Some(1013));
    let lease = format!("SELECT epoch FROM lease WHERE session_id = {session}");
    sql(&url, &format!("UPDATE term SET expires_at = now() WHERE epoch = ({lease})")).await;
    assert!(b.model.next("local").await.result().to_string().contains("unknown"));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn only_a_node_with_the_folder_takes_a_tree() {
    let ([a, mut b, c], url) = three_nodes(10).await;
    let (session, unwanted) = (a.session().await, a.session().await);
    // Each node has its own working folder, so a relative path stands for a volume that only one of them has.
    sql(&url, "UPDATE session SET workspace = 'volume'").await;
    std::fs::create_dir(b.folder().join("volume")).unwrap();
    let (turn, _unwanted_turn) = (a.begin(session, "parent").await, a.begin(unwanted, "unwanted").await);

    b.signal(Signal::TERM).await;
    turn.hung_up().await;
    let (status, reply) = c.request("POST", &format!("/sessions/{session}/messages"), json!({"content": "more"})).await;
    assert!(status == 503 && reply.to_string().contains("workspace folder"), "{reply}");
    assert_eq!(sql(&url, &format!("SELECT count(*) FROM lease WHERE session_id = {session}")).await, "0");
    c.data("DELETE", &format!("/sessions/{unwanted}"), Value::Null).await;
    b.serve().await;
    a.model.next("parent").await;
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_lone_server_and_a_cluster_do_not_share_a_database() {
    let mut node = Rig::new().await;
    let mut lone = node.set("database_url", new_database().await).sibling();
    node.set("nats_url", setting("NATS")).serve().await;
    let first = node.session().await;
    assert!(lone.run(&["serve"]).await.unwrap_err().contains("already using this PostgreSQL database"));
    node.signal(Signal::TERM).await;
    lone.serve().await;
    assert!(node.run(&["serve"]).await.unwrap_err().contains("already using this PostgreSQL database"));
    assert!(lone.session().await > first);
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn the_doctor_tries_both_services_and_prints_no_password() {
    let (mut rig, url) = (Rig::new().await, new_database().await);
    rig.set("model", "").set("model_url", "").set("model_key", "");
    for (password, expected) in [
        ("the-services-password", ["ok       PostgreSQL: connected", "ok       NATS: connected"]),
        ("a-wrong-password", ["password authentication failed", "authorization violation"]),
    ] {
        let with_password = |url: &str| url.replace("the-services-password", password);
        rig.set("database_url", with_password(&url)).set("nats_url", with_password(&setting("NATS")));
        let output = within("the doctor's end", rig.command(&["doctor"]).output()).await.unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(expected.iter().all(|line| printed.contains(line)) && !printed.contains(password), "{printed}");
        assert_eq!(output.status.success(), expected[0].starts_with("ok"));
    }
    assert_eq!(sql(&url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await, "0");
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_remembered_approval_is_removed_through_any_node() {
    let ([a, b, _c], _) = three_nodes(10).await;
    crate::approvals::remember_and_remove(&a, &b).await;
}
