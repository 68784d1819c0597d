//! Spawning, watching, correcting and delivering, with a model or a program as the parent.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::{Rig, pluck, within};

#[tokio::test]
async fn a_model_corrects_its_child_in_mid_sentence_and_gets_only_the_new_answer() {
    let rig = Rig::serving().await;
    let (parent, mut socket) = (rig.session().await, rig.socket().await);
    socket.send(json!({"type": "send_message", "sessionId": parent, "data": {"content": "[[parent]] go"}})).await;
    let task = json!({"agent_type": "researcher", "task": "[[child]] look left"});
    rig.model.next("parent").await.call("spawn_subagent", task).await;
    let turn = rig.model.next("parent").await;
    let mut child = rig.child(&turn.result(), "child").await;
    socket.expect("subagent_session_created", parent, json!({"childSessionId": child.id})).await;
    child.turn.say("On the LEFT I").await;
    socket.expect_text(child.id, "On the LEFT I").await;

    turn.call("subagent_followup", json!({"child_session_id": child.id, "task": "look right"})).await;
    child.turn.hung_up().await;
    let (turn, corrected) = (rig.model.next("parent").await, rig.model.next("child").await);
    assert_eq!(turn.result()["corrected"], true);
    assert!(corrected.text().contains("On the LEFT I") && corrected.text().ends_with("look right"));
    turn.call("wait_subagents", json!({})).await;
    corrected.finish("It is on the RIGHT.").await;

    let turn = rig.model.next("parent").await;
    assert_eq!((turn.text().matches("RIGHT").count(), turn.text().matches("LEFT").count()), (1, 0));
    turn.finish("Found it.").await;
    socket.expect("session_status", parent, json!({"phase": "COMPLETED"})).await;
    socket.expect("session_status", child.id, json!({"phase": "COMPLETED"})).await;
    let phases = pluck(&socket.seen("session_status", child.id), "phase");
    assert_eq!(phases, json!(["RUNNING", "CANCELLED", "RUNNING", "COMPLETED"]));
    assert_eq!(pluck(&rig.executions(parent).await, "deliveryStatus"), json!(["SUPPRESSED", "DELIVERED"]));
}

#[tokio::test]
async fn a_program_gets_each_outcome_once_failures_included() {
    let rig = Rig::serving().await;
    let parent = rig.session().await;
    let (good, bad) = (rig.spawn(parent, "researcher", "good").await, rig.spawn(parent, "coder", "bad").await);
    good.turn.finish("the answer").await;
    bad.turn.fail(402, "No credit left").await;

    let mut results = rig.tool(parent, "wait_subagents", json!(null)).await["results"].take();
    results.as_array_mut().unwrap().sort_by_key(|outcome| outcome["task_id"].as_i64());
    assert_eq!(pluck(&results, "task_id"), json!([good.task_id, bad.task_id]));
    assert_eq!(results[0]["result"], "the answer");
    assert!(results[1]["error"].as_str().unwrap().contains("No credit left"));
    assert_eq!(rig.tool(parent, "wait_subagents", json!({})).await["results"], json!([]));
    let listed = rig.get(&format!("/sessions/{parent}/subagents")).await;
    assert_eq!(pluck(&listed, "phase"), json!(["FAILED", "COMPLETED"]));
}

#[tokio::test]
async fn a_wait_whose_client_has_gone_claims_nothing() {
    let rig = Rig::serving_with(&[("max_open_requests", "1")]).await;
    let parent = rig.session().await;
    let child = rig.spawn(parent, "researcher", "child").await;
    let request = format!(
        "POST /api/v1/sessions/{parent}/tools/wait_subagents HTTP/1.1\r\nhost: {}\r\nauthorization: Bearer {}\r\n\r\n",
        rig.address, rig.token
    );
    let mut waits = [TcpStream::connect(&rig.address).await.unwrap(), TcpStream::connect(&rig.address).await.unwrap()];
    for wait in &mut waits {
        wait.write_all(request.as_bytes()).await.unwrap();
    }
    // Only one fits under the limit, so the other's refusal shows that it is waiting.
    let replies = waits.iter_mut().map(|wait| Box::pin(wait.read_u8()));
    let refused = within("a refusal", futures::future::select_all(replies)).await.1;
    let waiting = &mut waits[1 - refused];
    waiting.shutdown().await.unwrap();
    assert_eq!(within("the server's hang-up", waiting.read(&mut [0])).await.unwrap(), 0);
    // The server hangs up before it drops the request. Room for another shows that it has.
    let check = format!("/sessions/{parent}/tools/check_subagent");
    within("room", async { while rig.request("POST", &check, json!({})).await.0 == 429 {} }).await;

    child.turn.finish("the answer").await;
    rig.phase(child.id, "COMPLETED").await;
    assert_eq!(rig.tool(parent, "wait_subagents", json!({})).await["results"][0]["result"], "the answer");
}

#[tokio::test]
async fn a_message_to_a_busy_parent_follows_the_reply_in_flight() {
    let rig = Rig::serving().await;
    let parent = rig.session().await;
    let turn = rig.begin(parent, "parent").await;
    let sent = rig.say(parent, "One more thing").await;
    let snapshot = rig.socket().await.subscribe(parent).await;
    assert_eq!(pluck(&snapshot["inbox"], "id"), json!([sent["messageId"]]));

    turn.finish("First answer").await;
    let turn = rig.model.next("parent").await;
    assert!(turn.text().ends_with("First answer\nOne more thing"));
    turn.finish("Second answer").await;
    rig.phase(parent, "COMPLETED").await;
    assert_eq!(pluck(&rig.messages(parent).await, "role"), json!(["USER", "ASSISTANT", "USER", "ASSISTANT"]));
}

#[tokio::test]
async fn stopping_a_parent_stops_its_children_but_not_its_side_task() {
    let rig = Rig::serving().await;
    let parent = rig.session().await;
    let (turn, child) = (rig.begin(parent, "parent").await, rig.spawn(parent, "researcher", "child").await);
    let side = rig.post(&format!("/sessions/{parent}/side-tasks"), json!({"content": "[[side]] and this?"})).await;
    let side_turn = rig.model.next("side").await;

    assert_eq!(rig.post(&format!("/sessions/{parent}/cancel"), json!(null)).await["phase"], "CANCELLED");
    tokio::join!(turn.hung_up(), child.turn.hung_up());
    assert_eq!(pluck(&rig.executions(parent).await, "endReason"), json!(["PARENT_STOPPED"]));
    side_turn.finish("Still here").await;
    rig.phase(side["id"].as_i64().unwrap(), "COMPLETED").await;
    assert_eq!(pluck(&rig.get(&format!("/sessions/{parent}/side-tasks")).await, "id"), json!([side["id"]]));
}

#[tokio::test]
async fn a_list_of_executions_that_takes_several_pages_arrives_whole_and_in_order() {
    let rig = Rig::serving().await;
    let (parent, mut tasks) = (rig.session().await, Vec::new());
    for number in 0..10 {
        let task = json!({"agent_type": "researcher", "task": format!("[[child{number}]] {}", "x".repeat(900_000))});
        tasks.push(rig.tool(parent, "spawn_subagent", task).await["task_id"].take());
    }
    assert_eq!(pluck(&rig.executions(parent).await, "id"), json!(tasks));
    let children = rig.get(&format!("/sessions/{parent}/subagents")).await;
    assert_eq!(pluck(&children, "agentType"), json!(["researcher"; 10].as_slice()));
}
