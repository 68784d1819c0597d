//! One thing fails while children stream, run commands and come and go. Afterwards the promises are checked.

use std::cell::Cell;

use futures::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::three_nodes;
use crate::rig::services::{Endless, control, until, until_health};
use crate::rig::{Api, Provider, pluck};

const BUSY_PARENTS: usize = 4;
/// The default. A shorter one would take a slow machine's stall for a failure.
const LEASE_SECS: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Killed,
    Paused,
    Stopped,
    Nats,
    Postgres,
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn the_promises_hold_when_the_owner_is_killed() {
    survive(Fault::Killed, LEASE_SECS).await;
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn the_promises_hold_when_the_owner_is_paused_past_its_lease() {
    survive(Fault::Paused, LEASE_SECS).await;
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn an_owner_that_is_stopped_hands_over_without_waiting_for_its_lease() {
    survive(Fault::Stopped, 600).await;
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn the_promises_hold_when_nats_restarts() {
    survive(Fault::Nats, LEASE_SECS).await;
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn the_promises_hold_when_postgres_restarts() {
    survive(Fault::Postgres, LEASE_SECS).await;
}

async fn survive(fault: Fault, lease_secs: u32) {
    let ([mut owner, b, c], _) = three_nodes(lease_secs).await;
    let parent = owner.session_with(json!({"permissionLevel": "FULL"})).await;
    let (parents_turn, mut parents_socket) = (owner.begin(parent, "parent").await, b.watch(parent).await);
    let (early, shell) = (b.spawn(parent, "coder", "early").await, b.spawn(parent, "coder", "shell").await);
    let (mut streaming, command) =
        (c.spawn(parent, "coder", "streaming").await, Endless::start(shell.turn, b.folder()).await);
    parents_turn.finish("I will wait.").await;
    early.turn.finish("EARLY").await;
    c.phase(early.id, "COMPLETED").await;
    parents_socket.expect("message_saved", parent, json!({})).await;
    let finished = c.executions(parent).await[0].take();
    let mut socket = c.watch(streaming.id).await;
    streaming.turn.say("one ").await;
    assert!(socket.shows(streaming.id, "one ").await);

    let mut busy = Vec::new();
    for _ in 0..BUSY_PARENTS {
        busy.push(owner.session().await);
        owner.tool(busy[busy.len() - 1], "check_subagent", json!({})).await;
    }
    let (spawned, is_over) = (Cell::new(0), Cell::new(false));
    let load = join_all(busy.iter().map(|parent| keep_busy(&b, *parent, &spawned, &is_over)));
    let story = async {
        until("some load", async || spawned.get() >= 2 * BUSY_PARENTS).await;
        match fault {
            Fault::Killed => _ = owner.signal(Signal::KILL).await,
            Fault::Stopped => assert!(owner.signal(Signal::TERM).await.success()),
            Fault::Paused => owner.send_signal(Signal::STOP),
            Fault::Nats => control("stop", "nats").await,
            Fault::Postgres => {
                control("stop", "postgres").await;
                join_all([&owner, &b, &c].map(|node| until_health(node, 503))).await;
                control("start", "postgres").await;
            }
        }
        streaming.turn.say("two ").await;

        let (mut turn, shown) = if fault == Fault::Nats {
            // The owner's runs go on.
            assert!(owner.watch(streaming.id).await.shows(streaming.id, "one two ").await && !command.has_ended());
            control("start", "nats").await;
            c.tool(parent, "cancel_subagent", json!({"task_id": shell.task_id})).await;
            (streaming.turn, "one two three")
        } else {
            let resumed = b.model.next("shell").await;
            assert!(command.has_ended() && resumed.result().to_string().contains("unknown"));
            resumed.finish("SHELL").await;
            let resumed = b.model.next("streaming").await;
            if fault == Fault::Paused {
                streaming.turn.finish("STALE").await;
                owner.send_signal(Signal::CONT);
                until("its return", async || owner.log().contains("The runs resume")).await;
            } else {
                streaming.turn.hung_up().await;
            }
            (resumed, "three")
        };
        turn.say("three").await;
        // Only a node that has lost the database drops its sockets.
        assert_eq!(socket.shows(streaming.id, shown).await, fault != Fault::Postgres);
        turn.finish(" LATE").await;

        let turn = b.model.next("parent").await;
        assert_eq!(["EARLY", "LATE", "STALE"].map(|word| turn.text().matches(word).count()), [1, 1, 0]);
        turn.finish("All are in.").await;
        let before = spawned.get();
        until("more load", async || spawned.get() >= before + 2 * BUSY_PARENTS).await;
        is_over.set(true);
    };
    let tasks = tokio::select! {
        (tasks, ()) = futures::future::join(load, story) => tasks,
        never = answer_at_once(&b.model) => never,
    };

    until_health(&c, 200).await;
    c.phase(parent, "COMPLETED").await;
    let executions = c.executions(parent).await;
    assert_eq!(pluck(&executions, "id"), json!([early.task_id, shell.task_id, streaming.task_id]));
    assert_eq!(
        ["status", "result", "completedAt"].map(|key| &executions[0][key]),
        ["status", "result", "completedAt"].map(|key| &finished[key])
    );
    assert_eq!(pluck(&executions, "deliveryStatus"), json!(["DELIVERED", "DELIVERED", "DELIVERED"]));
    assert!(!c.messages(streaming.id).await.to_string().contains("STALE"));
    for (parent, tasks) in busy.into_iter().zip(tasks) {
        let executions = c.executions(parent).await;
        assert_eq!(pluck(&executions, "id"), json!(tasks));
        assert_eq!(pluck(&executions, "deliveryStatus"), json!(vec!["DELIVERED"; tasks.len()]));
    }
}

/// Spawns a child and collects its outcome, again and again. Returns the tasks that were acknowledged.
async fn keep_busy(api: &Api, parent: i64, spawned: &Cell<usize>, is_over: &Cell<bool>) -> Vec<Value> {
    let mut tasks = Vec::new();
    while !is_over.get() {
        let task = json!({"agent_type": "researcher", "task": "[[quick]] task"});
        let task = insist(api, parent, "spawn_subagent", task, tasks.len()).await["task_id"].take();
        let waited = insist(api, parent, "wait_subagents", json!({}), tasks.len()).await;
        assert_eq!(pluck(&waited["results"], "task_id"), json!([task]), "{waited}");
        assert_eq!(pluck(&waited["results"], "result"), json!(["QUICK"]), "{waited}");
        tasks.push(task);
        spawned.update(|count| count + 1);
    }
    tasks
}

/// Repeats a call under one key for as long as it gets 503, as a client should.
async fn insist(api: &Api, parent: i64, tool: &str, arguments: Value, key: usize) -> Value {
    let mut data = Value::Null;
    until(tool, async || {
        let request = api.build("POST", &format!("/sessions/{parent}/tools/{tool}")).header("Idempotency-Key", key);
        let (status, mut reply) = Api::reply(request.json(&arguments)).await;
        assert!(matches!(status, 200 | 503), "{reply}");
        data = reply["data"].take();
        status == 200
    })
    .await;
    data
}

async fn answer_at_once<T>(model: &Provider) -> T {
    loop {
        model.next("quick").await.finish("QUICK").await;
    }
}
