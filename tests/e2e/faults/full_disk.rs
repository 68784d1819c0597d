//! A full disk, played by a limit on the size of the server's files. It fails the log as well as the database.

use std::process::Command;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, prlimit};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::rig::{Rig, pluck, within};

/// PostgreSQL's files are not the server's own.
async fn on_sqlite() -> Rig {
    Rig::serving_with(&[("database_url", "")]).await
}

fn fill_disk(rig: &Rig) {
    prlimit(Some(rig.pid()), Resource::Fsize, Rlimit { current: Some(0), ..getrlimit(Resource::Fsize) }).unwrap();
}

fn free_disk(rig: &Rig) {
    prlimit(Some(rig.pid()), Resource::Fsize, getrlimit(Resource::Fsize)).unwrap();
}

/// `/healthz` lies outside the API's prefix.
async fn health(rig: &Rig) -> u16 {
    rig.request("GET", "/../../healthz", json!(null)).await.0
}

#[tokio::test]
async fn requests_are_refused_until_there_is_room_and_then_the_runs_resume() {
    let rig = on_sqlite().await;
    let parent = rig.session().await;
    let (child, messages) = (rig.spawn(parent, "researcher", "child").await, format!("/sessions/{parent}/messages"));
    let mut turn = child.turn;
    // The short reply fails at the commit. The long one overflows SQLite's cache, and fails in mid-transaction.
    for reply in ["LOST".into(), "LOST".repeat(1 << 20), "LOST".into()] {
        let mut watcher = rig.watch(parent).await;
        fill_disk(&rig);
        turn.finish(&reply).await;
        assert_eq!(watcher.closed().await, Some(1013));
        assert_eq!(health(&rig).await, 503);
        for (method, path) in [("POST", &*messages), ("GET", &messages), ("POST", "/sessions"), ("POST", "/tokens")] {
            let (status, reply) = rig.request(method, path, json!({"content": "refused"})).await;
            assert!(status == 503 && reply["message"].as_str().unwrap().contains("Storage"), "{path}: {reply}");
        }

        free_disk(&rig);
        turn = rig.model.next("child").await;
        assert_eq!((health(&rig).await, turn.text().contains("LOST")), (200, false));
    }
    turn.finish("KEPT").await;
    let results = rig.tool(parent, "wait_subagents", json!({})).await["results"].take();
    assert_eq!((pluck(&results, "task_id"), pluck(&results, "result")), (json!([child.task_id]), json!(["KEPT"])));
    assert_eq!(rig.messages(parent).await, json!([]));
}

#[tokio::test]
async fn a_stop_that_cannot_be_stored_still_ends_the_processes() {
    for route in ["cancel", "tools/cancel_subagent"] {
        let rig = on_sqlite().await;
        let (parent, other) = (rig.session_with(json!({"permissionLevel": "FULL"})).await, rig.session().await);
        let (child, fifo) = (rig.spawn(parent, "coder", "child").await, rig.workspace(parent).await.join("alive"));
        assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        let mut alive = pipe::OpenOptions::new().open_receiver(fifo).unwrap();
        child.turn.call("shell", json!({"command": "exec >alive; sleep 600 & echo; sleep 600"})).await;
        within("the command's start", alive.read_u8()).await.unwrap();

        fill_disk(&rig);
        assert_eq!(rig.request("PATCH", &format!("/sessions/{other}"), json!({"title": "New"})).await.0, 503);
        let stop = rig.request("POST", &format!("/sessions/{parent}/{route}"), json!({"task_id": child.task_id})).await;
        assert_eq!((stop.0, within("the command's end", alive.read(&mut [0])).await.unwrap()), (503, 0));

        free_disk(&rig);
        let result = rig.model.next("child").await.result();
        assert!(result["error"].as_str().unwrap().contains("outcome unknown"), "{result}");
    }
}

#[tokio::test]
async fn a_server_that_ends_on_a_full_disk_loses_nothing_that_it_acknowledged() {
    for signal in [Signal::TERM, Signal::KILL] {
        let mut rig = on_sqlite().await;
        let parent = rig.session().await;
        let _turn = rig.begin(parent, "parent").await;
        rig.say(parent, "KEPT").await;
        fill_disk(&rig);
        let refused = rig.request("POST", &format!("/sessions/{parent}/messages"), json!({"content": "LOST"})).await;
        assert_eq!((refused.0, rig.signal(signal).await.success()), (503, signal == Signal::TERM));

        rig.serve().await;
        let text = rig.model.next("parent").await.text();
        assert_eq!(["KEPT", "LOST"].map(|word| text.matches(word).count()), [1, 0]);
    }
}
