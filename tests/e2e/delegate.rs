//! `delegate` is no tool any more, and what it left unfinished is closed.

use rustix::process::Signal;
use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use crate::rig::{Rig, pluck};

#[tokio::test]
async fn recovery_closes_an_unfinished_old_record_and_gives_its_call_a_result() {
    let mut rig = Rig::new().await;
    rig.set("database_url", "").serve().await;
    let parent = rig.session().await;
    rig.begin(parent, "parent").await.call("delegate", json!({"agent_type": "coder", "task": "Old"})).await;
    let turn = rig.model.next("parent").await;
    assert!(turn.result()["error"].as_str().unwrap().contains("Unknown tool `delegate`"));
    turn.finish("Later").await;
    rig.phase(parent, "COMPLETED").await;
    let child = rig.spawn(parent, "coder", "child").await;
    rig.signal(Signal::KILL).await;

    // No route can write such a record.
    let store = rig.folder().join("data/midcourse.db");
    let mut store = SqliteConnection::connect(store.to_str().unwrap()).await.unwrap();
    let rewind = "UPDATE subagent_execution SET invocation_type = 'DELEGATE'; DELETE FROM message WHERE position > 1";
    sqlx::raw_sql(rewind).execute(&mut store).await.unwrap();
    rig.serve().await;
    rig.phase(child.id, "FAILED").await;

    let executions = rig.executions(parent).await;
    assert_eq!((&executions[0]["status"], &executions[0]["deliveryStatus"]), (&json!("FAILED"), &json!("LEGACY")));
    let messages = rig.messages(parent).await;
    assert_eq!(pluck(&messages, "role"), json!(["USER", "ASSISTANT", "TOOL"]));
    assert_eq!(messages[1]["toolCalls"][0]["summary"], "Delegated to a subagent (failed)");
    rig.say(parent, "Go on").await;
    assert!(!rig.model.next("parent").await.text().contains("Reports from your subagents"));
}
