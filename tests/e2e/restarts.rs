//! Starting, stopping and crashing.

use rustix::process::Signal;
use serde_json::json;

use crate::rig::{Rig, pluck};

#[tokio::test]
async fn after_a_kill_a_held_parent_gets_each_outcome_once() {
    let mut rig = Rig::serving().await;
    let parent = rig.session().await;
    let (turn, mut socket) = (rig.begin(parent, "parent").await, rig.watch(parent).await);
    let (early, mut late) = (rig.spawn(parent, "coder", "early").await, rig.spawn(parent, "coder", "late").await);
    early.turn.finish("EARLY").await;
    late.turn.say("LOST").await;
    socket.expect("session_status", early.id, json!({"phase": "COMPLETED"})).await;
    socket.expect_text(late.id, "LOST").await;
    turn.finish("I will wait.").await;
    socket.expect("message_saved", parent, json!({})).await;

    rig.crash().await;
    rig.model.next("late").await.finish("LATE").await;
    let turn = rig.model.next("parent").await;
    assert_eq!(["EARLY", "LATE", "LOST"].map(|word| turn.text().matches(word).count()), [1, 1, 0]);
    turn.finish("Both are in.").await;
    rig.phase(parent, "COMPLETED").await;
    let executions = rig.executions(parent).await;
    assert_eq!(pluck(&executions, "id"), json!([early.task_id, late.task_id]));
    assert_eq!(pluck(&executions, "deliveryStatus"), json!(["DELIVERED", "DELIVERED"]));
}

#[tokio::test]
async fn a_signal_closes_sockets_and_model_calls_and_leaves_runs_to_resume() {
    let mut rig = Rig::serving().await;
    let parent = rig.session().await;
    let child = rig.spawn(parent, "researcher", "child").await;
    let mut turn = child.turn;
    for signal in [Signal::TERM, Signal::INT] {
        let wait = tokio::spawn(rig.build("POST", &format!("/sessions/{parent}/tools/wait_subagents")).send());
        let mut socket = rig.watch(parent).await;
        assert!(rig.signal(signal).await.success());
        assert_eq!(socket.closed().await, Some(1001));
        assert!(wait.await.unwrap().ok().is_none_or(|reply| reply.status() == 503));
        turn.hung_up().await;
        rig.serve().await;
        turn = rig.model.next("child").await;
    }
    turn.finish("done").await;
    let results = rig.tool(parent, "wait_subagents", json!({})).await["results"].take();
    assert_eq!((pluck(&results, "task_id"), pluck(&results, "result")), (json!([child.task_id]), json!(["done"])));
}

#[tokio::test]
async fn a_second_server_is_refused_the_same_data_or_port() {
    let (rig, mut second) = (Rig::serving().await, Rig::new().await);
    let same_data = rig.run(&["serve"]).await.unwrap_err();
    assert!(same_data.contains(rig.folder().join("data").to_str().unwrap()), "{same_data}");
    let same_port = second.set("listen", &rig.address).run(&["serve"]).await.unwrap_err();
    assert!(same_port.contains(&rig.address) && same_port.contains("MIDCOURSE_LISTEN"), "{same_port}");
    rig.session().await;
}

#[tokio::test]
async fn a_misconfigured_model_stops_the_server_instead_of_giving_the_demo() {
    let error = Rig::new().await.set("model_url", "").run(&["serve"]).await.unwrap_err();
    assert!(error.contains("MIDCOURSE_MODEL_URL"), "{error}");
}
