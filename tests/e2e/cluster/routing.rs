//! Any node serves any client.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::three_nodes;
use crate::rig::services::{new_database, setting, sql};
use crate::rig::{Api, Rig, Socket, pluck};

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
    let parent = nodes[0].session().await;
    let spawn = |node: &Rig| {
        let request = node.build("POST", &format!("/sessions/{parent}/tools/spawn_subagent"));
        Api::reply(request.header("Idempotency-Key", "same").json(&json!({"agent_type": "coder", "task": "task"})))
    };
    let replies = futures::future::join_all(nodes.iter().map(spawn)).await;
    assert!(replies.iter().all(|reply| reply.0 == 200 && *reply == replies[0]), "{replies:?}");
    assert_eq!(pluck(&nodes[1].executions(parent).await, "id"), json!([replies[0].1["data"]["task_id"]]));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_wait_whose_client_has_left_another_node_claims_nothing() {
    let ([a, b, _c], _) = three_nodes(10).await;
    let parent = a.session().await;
    let child = a.spawn(parent, "researcher", "child").await;
    let wait = b.build("POST", &format!("/sessions/{parent}/tools/wait_subagents"));
    assert!(wait.timeout(std::time::Duration::from_millis(500)).send().await.unwrap_err().is_timeout());
    // This follows the news of the client's leaving through the same pipe.
    b.tool(parent, "check_subagent", json!({})).await;

    child.turn.finish("RESULT").await;
    b.phase(child.id, "COMPLETED").await;
    assert_eq!(pluck(&b.tool(parent, "wait_subagents", json!({})).await["results"], "result"), json!(["RESULT"]));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn an_executor_serves_a_tree_on_another_node_and_is_dropped_if_that_dies_during_a_call() {
    let ([mut a, b, _c], _) = three_nodes(4).await;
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
    assert_eq!(executor.closed().await, Some(1013));
    assert!(b.model.next("local").await.result().to_string().contains("unknown"));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn only_a_node_with_the_folder_takes_a_tree() {
    let ([a, mut b, c], url) = three_nodes(10).await;
    let session = a.session().await;
    // Each node has its own working folder, so a relative path stands for a volume that only one of them has.
    sql(&url, "UPDATE session SET workspace = 'volume'").await;
    std::fs::create_dir(b.folder().join("volume")).unwrap();
    let turn = a.begin(session, "parent").await;

    b.signal(Signal::TERM).await;
    turn.hung_up().await;
    let (status, reply) = c.request("POST", &format!("/sessions/{session}/messages"), json!({"content": "more"})).await;
    assert!(status == 503 && reply.to_string().contains("workspace folder"), "{reply}");
    assert_eq!(sql(&url, "SELECT count(*) FROM lease").await, "0");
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
