//! One server on PostgreSQL. These tests run under `.ci/cluster`, one at a time.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::images::{GIF, GIF_URL, stored_image};
use crate::rig::services::{Endless, control, new_database, setting, sql, until, until_health};
use crate::rig::{Api, Rig, failing_over, pluck};

/// NUL, and text that looks like the way it is stored.
const AWKWARD: &str = "a\0b \x1a0 \x1a\0 \x1a1 \\u0000 $1";

async fn on(url: &str) -> Rig {
    let mut rig = Rig::new().await;
    rig.set("database_url", url);
    rig
}

/// Puts `AWKWARD` everywhere that outside text goes, and returns the parent.
async fn awkward_history(rig: &Rig) -> i64 {
    let parent = rig.session_with(json!({"title": AWKWARD, "permissionLevel": "FULL"})).await;
    let task = json!({"agent_type": "coder", "task": format!("[[child]] {AWKWARD}")});
    let child = rig.child(&rig.tool(parent, "spawn_subagent", task).await, "child").await;
    child.turn.call("write_file", json!({"path": "file", "content": AWKWARD})).await;
    rig.model.next("child").await.call("shell", json!({"command": "cat file"})).await;
    rig.model.next("child").await.finish(AWKWARD).await;
    rig.phase(child.id, "COMPLETED").await;
    let message = json!({"content": format!("[[parent]] {AWKWARD}"), "eventId": AWKWARD, "images": [GIF_URL, GIF_URL]});
    rig.post(&format!("/sessions/{parent}/messages"), message).await;
    rig.model.next("parent").await.finish(AWKWARD).await;
    rig.phase(parent, "COMPLETED").await;
    parent
}

async fn everything(api: &Api, parent: i64) -> Value {
    assert_eq!(stored_image(api, parent).await, GIF);
    let executions = api.executions(parent).await;
    let child = api.messages(executions[0]["childSessionId"].as_i64().unwrap()).await;
    let found = api.get("/sessions?keyword=a%00b").await;
    json!({"found": found, "executions": executions, "parent": api.messages(parent).await, "child": child})
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn text_with_nul_is_read_back_unchanged() {
    let mut rig = on(&new_database().await).await;
    rig.serve().await;
    let parent = awkward_history(&rig).await;
    rig.crash().await;

    let all = everything(&rig, parent).await;
    assert_eq!(pluck(&all["found"], "title"), json!([AWKWARD]));
    assert_eq!(all["executions"][0]["result"], AWKWARD);
    assert_eq!(all["executions"][0]["taskDescription"], format!("[[child]] {AWKWARD}"));
    assert_eq!(all["parent"][0]["metadata"]["eventId"], AWKWARD);
    assert_eq!(all["parent"][2]["content"], AWKWARD);
    let output: Value = serde_json::from_str(all["child"][4]["content"].as_str().unwrap()).unwrap();
    assert_eq!(output["output"], AWKWARD);
    assert_eq!(rig.begin(parent, "parent").await.messages()[3]["content"], AWKWARD);
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_copy_of_a_sqlite_store_serves_the_same_history_and_new_ids() {
    let mut rig = on("").await;
    rig.serve().await;
    let (parent, user) = (awkward_history(&rig).await, rig.add_user("second").await);
    let (before, deleted) = (everything(&rig, parent).await, rig.session().await);
    rig.data("DELETE", &format!("/sessions/{deleted}"), Value::Null).await;
    rig.set("database_url", new_database().await);
    assert!(rig.run(&["copy"]).await.unwrap_err().contains("already using"));
    rig.signal(Signal::TERM).await;

    assert!(rig.run(&["copy"]).await.unwrap().contains("2\tsession"));
    assert!(rig.run(&["copy"]).await.unwrap_err().contains("is not empty"));
    rig.serve().await;
    assert_eq!(everything(&rig, parent).await, before);
    assert!(rig.with_token(&user.token).session().await > deleted);
    rig.add_user("third").await;
    assert!(rig.run(&["user", "list"]).await.unwrap().ends_with("3\tthird\tuser"));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn processes_that_start_together_migrate_once() {
    let rig = on(&new_database().await).await;
    let lists = futures::future::join_all((0..6).map(|_| rig.run(&["user", "list"]))).await;
    assert_eq!(lists, vec![Ok("1\tadmin\tadmin".to_owned()); 6]);
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn while_the_database_is_down_no_command_runs_and_afterwards_runs_resume() {
    let url = new_database().await;
    let (mut rig, second) = (on(&url).await, on(&url).await);
    rig.serve().await;
    assert!(second.run(&["serve"]).await.unwrap_err().contains("already using this PostgreSQL database"));
    let parent = rig.session_with(json!({"permissionLevel": "FULL"})).await;
    let (shell, streaming) = (rig.spawn(parent, "coder", "shell").await, rig.spawn(parent, "coder", "streaming").await);
    let (command, mut socket) = (Endless::start(shell.turn, rig.folder()).await, rig.watch(parent).await);

    control("stop", "postgres").await;
    assert_eq!(rig.request("POST", &format!("/sessions/{parent}/cancel"), Value::Null).await.0, 503);
    command.ended().await;
    streaming.turn.hung_up().await;
    assert_eq!((socket.closed().await, rig.health().await), (Some(1013), 503));

    control("start", "postgres").await;
    let turn = rig.model.next("shell").await;
    assert!(turn.result().to_string().contains("unknown"), "{}", turn.result());
    turn.finish("one").await;
    rig.model.next("streaming").await.finish("two").await;
    until_health(&rig, 200).await;
    assert_eq!(rig.tool(parent, "wait_subagents", json!({})).await["completed"], 2);
    assert!(second.run(&["serve"]).await.unwrap_err().contains("already using this PostgreSQL database"));
    assert!(!rig.log().contains("the-services-password"));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_server_that_was_replaced_while_it_was_cut_off_exits() {
    let url = new_database().await;
    let (mut first, mut second) = (on(&url).await, on(&url).await);
    first.serve().await;
    first.send_signal(Signal::STOP);
    let others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    until("the end of its connections", async || {
        sql(&url, &format!("SELECT pg_terminate_backend(pid) {others}")).await.is_empty()
    })
    .await;
    second.serve().await;
    second.signal(Signal::TERM).await;

    assert!(!first.signal(Signal::CONT).await.success());
    assert!(first.log().contains("took over the database"));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_refused_connection_names_the_cause_and_not_the_password() {
    let url = new_database().await.replace("the-services-password", "secret") + "?pasword=secret";
    let error = on(&url).await.set("log", "trace").run(&["serve"]).await.unwrap_err();
    assert!(error.contains("password authentication failed") && !error.contains("secret"), "{error}");
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn a_database_that_would_fail_later_is_refused_at_the_start() {
    let (server, name) = (setting("POSTGRES"), format!("test_{}", uuid::Uuid::new_v4().simple()));
    sql(&server, &format!("CREATE DATABASE {name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")).await;
    let latin = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
    assert!(on(&latin).await.run(&["serve"]).await.unwrap_err().contains("its encoding is LATIN1"));

    let url = new_database().await;
    sql(
        &url,
        &format!("REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE USER {name} PASSWORD 'the-services-password'"),
    )
    .await;
    let not_owned = url.replace("//midcourse:", &format!("//{name}:"));
    assert!(on(&not_owned).await.run(&["serve"]).await.unwrap_err().contains("may not create tables"));
}

#[tokio::test]
#[ignore = "needs .ci/cluster"]
async fn after_a_failover_in_silence_the_server_connects_again_and_its_runs_resume() {
    let mut rig = on(&failing_over(&new_database().await, "VANISH").await).await;
    rig.serve().await;
    let parent = rig.session().await;
    let child = rig.spawn(parent, "coder", "child").await;

    // It takes the 30 s for which an answer is awaited.
    let rename = rig.build("PATCH", &format!("/sessions/{parent}")).json(&json!({"title": "VANISH"}));
    assert_eq!(rename.timeout(std::time::Duration::from_secs(90)).send().await.unwrap().status(), 503);
    child.turn.hung_up().await;
    until_health(&rig, 200).await;
    // The tree can be halted twice: for its own commit, and then with all the others.
    let finish_each = async {
        loop {
            rig.model.next("child").await.finish("RESUMED").await;
        }
    };
    tokio::select! {
        () = until("the child's end", async || rig.request("GET", &format!("/sessions/{}", child.id), Value::Null).await.1["data"]["phase"] == "COMPLETED") => {}
        () = finish_each => {}
    }
    assert_eq!(pluck(&rig.executions(parent).await, "result"), json!(["RESUMED"]));
}
