//! Opens what release 0.1.0 stored, as `record.py` kept it.

use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

use crate::rig::{Rig, pluck, services};

/// A server on the release's data, and what the release said about that data.
async fn restored() -> (Rig, Value) {
    let mut rig = Rig::new().await;
    let on_postgres = std::env::var("MIDCOURSE_TEST_STORE").is_ok_and(|store| store == "postgres");
    let [dump, facts] = match on_postgres {
        true => [include_str!("0.1.0/postgres.sql"), include_str!("0.1.0/postgres.json")],
        false => [include_str!("0.1.0/sqlite.sql"), include_str!("0.1.0/sqlite.json")],
    }
    .map(|text| text.replace("{FOLDER}", rig.folder().to_str().unwrap()));
    let facts: Value = serde_json::from_str(&facts).unwrap();
    for workspace in facts["workspaces"].as_array().unwrap() {
        std::fs::create_dir_all(workspace.as_str().unwrap()).unwrap();
    }
    if on_postgres {
        let url = services::new_database().await;
        services::sql(&url, &dump).await;
        rig.set("database_url", url);
    } else {
        let file = SqliteConnectOptions::new().filename(rig.folder().join("data/midcourse.db"));
        let mut connection = file.create_if_missing(true).connect().await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(dump)).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    }
    rig.serve().await;
    (rig, facts)
}

/// Today's reply without the fields that have been added since.
fn as_released(today: &Value, released: &Value) -> Value {
    match (today, released) {
        (Value::Object(today), Value::Object(released)) => {
            released.iter().filter_map(|(key, old)| Some((key.clone(), as_released(today.get(key)?, old)))).collect()
        }
        (Value::Array(today), Value::Array(released)) if today.len() == released.len() => {
            today.iter().zip(released).map(|(new, old)| as_released(new, old)).collect()
        }
        _ => today.clone(),
    }
}

#[tokio::test]
async fn finished_work_reads_the_same_and_its_child_takes_a_followup() {
    let (rig, facts) = restored().await;
    let finished = &facts["finished"];
    for (path, released) in finished["replies"].as_object().unwrap() {
        assert_eq!(&as_released(&rig.get(path).await, released), released, "{path}");
    }

    let parent = finished["parent"].as_i64().unwrap();
    rig.tool(parent, "subagent_followup", json!({"child_session_id": finished["coder"], "task": "More."})).await;
    let turn = rig.model.next("coder").await;
    let history = ["The first task.", "Half a sent", "Leave it as it is.", "Left as it is.", "More."];
    assert_eq!(history.map(|words| turn.text().matches(words).count()), [1; 5], "{}", turn.text());
    turn.finish("MORE").await;
    assert_eq!(pluck(&rig.tool(parent, "wait_subagents", json!({})).await["results"], "result"), json!(["MORE"]));
}

#[tokio::test]
async fn unfinished_work_finishes_once() {
    let (rig, facts) = restored().await;
    let [parent, asking] = ["parent", "asking"].map(|key| facts["unfinished"][key].as_i64().unwrap());
    let prompts = rig.get(&format!("/sessions/{parent}/prompts")).await;
    let approval = json!({"requestId": prompts[0]["requestId"], "approved": true});
    rig.post(&format!("/sessions/{asking}/approvals"), approval).await;
    rig.model.next("asking").await.finish("ASKED").await;
    rig.model.next("thinking").await.finish("THOUGHT").await;

    let turn = rig.model.next("unfinished").await;
    assert_eq!(["EARLY", "ASKED", "THOUGHT", "LOST"].map(|word| turn.text().matches(word).count()), [1, 1, 1, 0]);
    turn.finish("All three are in.").await;
    rig.phase(parent, "COMPLETED").await;
    assert_eq!(pluck(&rig.executions(parent).await, "deliveryStatus"), json!(["DELIVERED"; 3].as_slice()));
    assert_eq!(std::fs::read_to_string(rig.workspace(parent).await.join("approved.txt")).unwrap(), "yes");
}

#[tokio::test]
async fn its_changes_have_no_record_so_an_undo_is_refused() {
    let (rig, facts) = restored().await;
    let parent = facts["finished"]["parent"].as_i64().unwrap();
    let (status, refusal) = rig.request("POST", &format!("/sessions/{parent}/undo"), json!({})).await;
    assert!(status == 409 && refusal.to_string().contains("kept no contents"), "{status} {refusal}");
}
