//! MCP in a cluster: a client behind a load balancer, and a paused node's own servers.

use rustix::process::{Signal, test_kill_process};
use serde_json::{Value, json};

use super::three_nodes;
use crate::mcp_client::{ALLOWED, with_notes};
use crate::rig::services::{new_database, setting, sql, until};
use crate::rig::{Api, TOKEN, within};

/// The body of the response.
async fn post(node: &Api, mut message: Value) -> String {
    message["jsonrpc"] = "2.0".into();
    let url = format!("http://{}/mcp", node.address);
    let request = actors::http_client(&url).no_proxy().build().unwrap().post(url).bearer_auth(TOKEN).json(&message);
    let request = request.header("accept", "application/json, text/event-stream").header("mcp-session-id", "1.tester");
    within("a reply", async { request.send().await?.text().await }).await.unwrap()
}

async fn call(node: &Api, id: u32, tool: &str, arguments: Value) -> String {
    post(node, json!({"id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})).await
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_wait_on_one_node_is_cancelled_through_another() {
    let ([a, b, c], _) = three_nodes(10).await;
    call(&a, 1, "spawn_subagent", json!({"agent_type": "coder", "task": "[[child]] work"})).await;
    let _turn = a.model.next("child").await;
    // Again and again, since nothing shows when the wait has begun.
    let cancellation = json!({"method": "notifications/cancelled", "params": {"requestId": 2}});
    let cancelling = until("the wait's end", async || {
        post(&c, cancellation.clone()).await;
        false
    });
    tokio::select! {
        reply = call(&b, 2, "wait_subagents", json!({})) => assert!(reply.contains("The wait was cancelled"), "{reply}"),
        () = cancelling => {}
    }
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_paused_nodes_servers_end_with_its_lease_and_its_model_calls_as_it_continues() {
    let url = new_database().await;
    let (rig, mut server) =
        with_notes(&format!("database_url = '{url}'\nnats_url = '{}'\n{ALLOWED}", setting("NATS"))).await;
    let call = server.called_by(rig.begin(rig.session().await, "calling").await).await;
    let silent = rig.begin(rig.session().await, "silent").await;

    rig.send_signal(Signal::STOP);
    until("the lease's end", async || sql(&url, "SELECT 1 FROM term WHERE expires_at > now()").await.is_empty()).await;
    until("the server's end", async || test_kill_process(call.process).is_err()).await;
    rig.send_signal(Signal::CONT);
    silent.hung_up().await;
    assert!(rig.model.next("calling").await.text().contains("outcome unknown"));
    rig.model.next("silent").await;
}
