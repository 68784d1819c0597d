//! What becomes of each trap in the sample.

use serde_json::{Value, json};

use super::{Mao, counts, id, session_titled, signed_in, store_with_data};
use crate::rig::{Api, Rig, pluck};

/// The admin's conversation with the old tools, and another user's with the five of today.
async fn imported() -> (Rig, i64, Api, i64) {
    let mut rig = store_with_data().await;
    Mao::sample().await.import_into(&mut rig, &[]).await;
    let builder = signed_in(&rig, "builder-mao").await;
    let (old, new) = (session_titled(&rig, "缓存排查 ✨").await, session_titled(&builder, "Raise the timeout").await);
    (rig, id(&old), builder, id(&new))
}

fn parsed(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn every_row_is_imported_or_listed_with_the_reason() {
    let report = Mao::sample().await.import(&Rig::new().await, &[]).await.unwrap();
    assert_eq!((counts(&report, "imported"), counts(&report, "skipped")), (vec![3, 8, 30, 6, 1], vec![1, 5, 5, 2, 2]));
    for line in [
        "1 user deleted in Mao: 4",
        "1 session deleted in Mao: 8",
        "1 session with a parent that is deleted or skipped: 9",
        "1 session with a parent that does not exist: 10",
        "1 session of a user who is deleted or does not exist: 11",
        "1 session not reached from any conversation",
        "1 message deleted in Mao: 9",
        "1 message with an unknown role: 13",
        "1 message whose tool_calls are not a list of calls: 14",
        "1 message in a skipped session: 41",
        "1 message in a session that does not exist: 42",
        "1 execution in a skipped session: 7",
        "1 execution with an unknown status: 8",
        "1 file change copied to a report, which lists the subagent's own instead: 2",
        "1 file change of a message that is deleted or does not exist: 3",
    ] {
        assert!(report.contains(line), "no `{line}` in:\n{report}");
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn old_calls_keep_their_summaries_and_lead_to_the_right_child() {
    let (rig, old, ..) = imported().await;
    let children = rig.get(&format!("/sessions/{old}/subagents")).await;
    let (child, messages) = (id(&children[0]), rig.messages(old).await);
    assert_eq!(pluck(&children, "title"), json!(["Find the cache"]));
    assert_eq!(pluck(&children, "phase"), json!(["CANCELLED"]));
    assert_ne!(child, 2);

    let roles = ["USER", "ASSISTANT", "TOOL", "ASSISTANT", "TOOL", "USER", "TOOL", "ASSISTANT", "ASSISTANT"];
    assert_eq!(pluck(&messages, "role"), json!(roles));
    assert_eq!(messages[0]["content"], "[[old]] 为什么这么慢？\n[Image: https://img.example/1.png]");
    assert_eq!(messages[0]["createdAt"], "2026-03-01T23:45:00Z");
    assert_eq!(messages[1]["toolCalls"][0]["summary"], format!("Delegated to subagent #{child} (succeeded)"));
    assert_eq!(messages[3]["toolCalls"][0]["summary"], format!("Followed up subagent #{child} (cancelled)"));
    assert_eq!(parsed(&messages[2]["content"])["child_session_id"], child);
    assert_eq!(parsed(&messages[3]["toolCalls"][0]["function"]["arguments"])["child_session_id"], child.to_string());
    assert_eq!(messages[5]["content"], "[1,2,3]");
    assert_eq!(messages[6]["metadata"]["status"], "error");
    assert_eq!(messages[7]["toolCalls"][0]["function"]["arguments"], r#"{"task_id":1}"#);
    assert_eq!(messages[8]["thinkingContent"], "So it misses.");
    assert_eq!(messages[8]["metadata"], json!({"mao": {"runError": 1}}));

    let executions = rig.executions(old).await;
    assert_eq!(pluck(&executions, "invocationType"), json!(["DELEGATE", "FOLLOWUP"]));
    assert_eq!(pluck(&executions, "deliveryStatus"), json!(["LEGACY", "LEGACY"]));
    assert_eq!(pluck(&executions, "agentType"), json!([null, "explorer"]));
    assert_eq!(pluck(&executions, "endReason"), json!([null, "PARENT_STOPPED"]));
    assert_eq!(executions[1]["executionStartMessageId"], rig.messages(child).await[2]["id"]);
    assert_eq!(pluck(&rig.get(&format!("/sessions/{old}/side-tasks")).await, "title"), json!(["An aside"]));
    let delegated = rig.get("/audit/executions?invocationType=DELEGATE").await;
    assert_eq!(pluck(&delegated["items"], "userName"), json!(["builder-mao", "admin"]));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn corrections_reports_and_unfinished_runs_take_their_forms_here() {
    let (_rig, _, builder, new) = imported().await;
    let executions = builder.executions(new).await;
    assert_eq!(pluck(&executions, "status"), json!(["CANCELLED", "COMPLETED", "FAILED", "COMPLETED"]));
    assert_eq!(pluck(&executions, "endReason"), json!(["CORRECTED", null, null, null]));
    assert_eq!(pluck(&executions, "deliveryStatus"), json!(["SUPPRESSED", "DELIVERED", "DELIVERED", "PENDING"]));
    assert!(executions[2]["error"].as_str().unwrap().contains("unfinished"));
    assert_eq!(executions[2]["completedAt"], executions[2]["startedAt"]);
    let (worker, reviewer) = (&executions[1]["childSessionId"], &executions[2]["childSessionId"]);

    let messages = builder.messages(new).await;
    let roles = ["USER", "ASSISTANT", "TOOL", "ASSISTANT", "TOOL", "SYSTEM", "ASSISTANT", "TOOL", "SYSTEM"];
    assert_eq!(pluck(&messages, "role"), json!(roles));
    assert_eq!(parsed(&messages[4]["content"])["task_id"], executions[1]["id"]);
    assert_eq!(messages[4]["metadata"]["summary"], format!("Corrected subagent #{worker}"));
    let outcome = json!([{"taskId": executions[1]["id"], "childSessionId": worker, "status": "COMPLETED"}]);
    assert_eq!(messages[5]["metadata"]["subagentOutcomes"], outcome);
    assert_eq!(messages[6]["toolCalls"][0]["summary"], format!("Delegated to subagent #{reviewer} (failed)"));
    assert_eq!(messages[8]["metadata"]["runError"], true);
    let session = builder.get(&format!("/sessions/{new}")).await;
    assert_eq!((&session["phase"], &session["running"]), (&json!("FAILED"), &json!(false)));

    let work = builder.messages(worker.as_i64().unwrap()).await;
    assert_eq!(
        (&work[1]["role"], &work[1]["metadata"]),
        (&json!("SYSTEM"), &json!({"subagentCorrectionInterrupted": true}))
    );
    assert_eq!(executions[1]["finalMessageId"], work[5]["id"]);
    let patch = "--- a/app.ini\n+++ b/app.ini\n@@ -1 +1 @@\n-timeout=10\n+timeout=60\n";
    assert_eq!(pluck(&work[4]["fileChanges"], "patchContent"), json!([patch]));
    assert_eq!(messages[5]["fileChanges"], work[4]["fileChanges"]);
    let children = builder.get(&format!("/sessions/{new}/subagents")).await;
    assert_eq!(pluck(&children, "phase"), json!(["COMPLETED", "FAILED", "COMPLETED"]));
    assert_eq!(pluck(&children, "linesAdded"), json!([0, 0, 1]));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn an_imported_session_goes_on_with_a_history_that_a_provider_accepts() {
    let (rig, old, builder, new) = imported().await;
    rig.say(old, "Go on").await;
    let turn = rig.model.next("old").await;
    assert!(turn.text().contains("It is in cache.ts.") && !turn.text().contains("Reports from your subagents"));
    turn.finish("Done").await;

    builder.say(new, "Go on").await;
    let turn = rig.model.next("new").await;
    let text = turn.text();
    assert_eq!(["SET TO 60", "THREE CALLERS", r#""corrected":true"#].map(|words| text.matches(words).count()), [1; 3]);
    turn.call("write_file", json!({"path": "next.txt", "content": "next"})).await;
    rig.model.next("new").await.finish("Done").await;
    assert!(builder.workspace(new).await.join("next.txt").exists());
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn an_old_child_takes_a_followup_as_the_nearest_built_in_type() {
    let (rig, old, builder, new) = imported().await;
    for (api, parent, tag, can_edit) in [(&*rig, old, "old child", false), (&builder, new, "new child", true)] {
        let child = &api.executions(parent).await[0]["childSessionId"];
        api.tool(parent, "subagent_followup", json!({"child_session_id": child, "task": "Once more"})).await;
        let turn = rig.model.next(tag).await;
        assert_eq!(turn.body["tools"].to_string().contains(r#""name":"edit_file""#), can_edit, "{tag}");
        turn.finish("Again").await;
        let results = api.tool(parent, "wait_subagents", json!({})).await["results"].take();
        assert_eq!(results.as_array().unwrap().last().unwrap()["result"], "Again");
    }
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn nobody_gains_a_right_a_server_folder_or_a_namesakes_history() {
    let (rig, _, builder, new) = imported().await;
    let users = "1\tadmin\tadmin\n2\tbuilder\tuser\n3\tbuilder-mao\tuser\n4\ttester\tuser";
    assert_eq!(rig.run(&["user", "list"]).await.unwrap(), users);
    assert_eq!(rig.run(&["token", "list", "tester"]).await.unwrap(), "");
    assert_eq!(signed_in(&rig, "builder").await.get("/sessions").await, json!([]));

    let session = builder.get(&format!("/sessions/{new}")).await;
    assert_eq!((&session["permissionLevel"], &session["modelName"]), (&json!("READ_WRITE"), &json!("fake")));
    assert!(builder.workspace(new).await.ends_with("data/workspaces/3/mao-usr"));
    let local = session_titled(&signed_in(&rig, "tester").await, "On a laptop").await;
    assert_eq!((&local["workspace"], &local["createdAt"]), (&json!("C:\\app"), &json!("2026-03-02T01:00:00Z")));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn the_flags_merge_users_and_set_the_zone_and_an_admin_keeps_a_folder_that_exists() {
    let (mut rig, mut mao, folder) = (store_with_data().await, Mao::sample().await, tempfile::tempdir().unwrap());
    mao.sql(&format!("UPDATE session SET workspace = '{}' WHERE id = 1", folder.path().display())).await;
    mao.import_into(&mut rig, &["--merge-users", "--timezone", "europe/berlin"]).await;
    let merged = session_titled(&signed_in(&rig, "builder").await, "Raise the timeout").await;
    assert_eq!(merged["createdAt"], "2026-03-02T06:30:00Z");
    let kept = rig.workspace(id(&session_titled(&rig, "缓存排查 ✨").await)).await;
    assert_eq!(kept, folder.path().canonicalize().unwrap());
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn an_older_database_and_its_largest_rows_import_into_an_empty_store() {
    let mut mao = Mao::with(
        "INSERT INTO user (id, username) VALUES (1, 'founder');
         INSERT INTO session (id, user_id, title) VALUES (1, 1, 'Large');
         INSERT INTO message (id, session_id, role, content, metadata) VALUES
           (1, 1, 'user', REPEAT('x', 16777215), NULL), (2, 1, 'USER', '', JSON_OBJECT('x', REPEAT('x', 16777216))),
           (1 << 62, 1, 'USER', '', NULL)",
    )
    .await;
    mao.sql("ALTER TABLE session DROP session_type, DROP parent_session_id, DROP phase, DROP deleted, DROP workspace")
        .await;
    mao.sql("ALTER TABLE message DROP deleted, DROP thinking_content, DROP created_at").await;
    let mut rig = Rig::new().await;
    let report = mao.import(&rig, &[]).await.unwrap();
    assert!(report.contains("with a value over 16 MiB: 2") && report.contains("out of range: 461"), "{report}");

    rig.serve().await;
    assert_eq!(rig.run(&["user", "list"]).await.unwrap(), "1\tadmin\tadmin\n2\tfounder\tuser");
    let founder = signed_in(&rig, "founder").await;
    let messages = founder.messages(id(&session_titled(&founder, "Large").await)).await;
    assert_eq!(messages[0]["content"].as_str().unwrap().len(), 16_777_215);
}
