//! Importing more than once.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Mao, counts, id, session_titled, signed_in, store_with_data};
use crate::rig::{Rig, pluck, stalling, within};

/// Every execution, with its parent's and its child's transcripts.
async fn everything(rig: &Rig) -> Vec<Value> {
    let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(at) = cursor {
        let page = rig.get(&format!("/audit/executions?cursor={at}")).await;
        for execution in page["items"].as_array().unwrap() {
            for session in ["parentSessionId", "childSessionId"] {
                all.push(rig.get(&format!("/audit/sessions/{}/messages?roundLimit=50", execution[session])).await);
            }
        }
        cursor = page["nextCursor"].as_str().map(Into::into);
        all.push(page);
    }
    all
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_second_import_adds_nothing_and_another_database_adds_its_own() {
    let (mut rig, mao) = (store_with_data().await, Mao::sample().await);
    let first = mao.import_into(&mut rig, &[]).await;
    let before = everything(&rig).await;
    let second = mao.import_into(&mut rig, &[]).await;
    assert_eq!((counts(&second, "imported"), counts(&second, "earlier")), (vec![0; 5], counts(&first, "imported")));
    assert_eq!(everything(&rig).await, before);

    let other = Mao::sample().await.import_into(&mut rig, &[]).await;
    assert_eq!(counts(&other, "imported"), counts(&first, "imported"));
    assert_eq!(pluck(&rig.get("/sessions").await, "title"), json!(["Ours", "缓存排查 ✨", "缓存排查 ✨"]));
    assert!(other.contains("builder is builder-mao2 here"), "{other}");
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn an_import_that_is_killed_and_run_again_ends_the_same() {
    let mao = Mao::with(&format!("SET @messages = 12000; {}", include_str!("large.sql"))).await;
    let (mut whole, mut killed) = (Rig::new().await, Rig::new().await);
    mao.import(&whole, &[]).await.unwrap();

    // Past the first commit, and short of the end.
    let mut command = killed.command(&["import", "mao", "--from", &stalling(&mao.url, 3_500_000).await]);
    let mut import = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let progress = within("progress", BufReader::new(import.stderr.take().unwrap()).lines().next_line()).await;
    import.kill().await.unwrap();
    assert!(progress.unwrap().unwrap().ends_with(" of 12000 messages"));
    let report = mao.import(&killed, &[]).await.unwrap();
    let (earlier, now) = (counts(&report, "earlier")[2], counts(&report, "imported")[2]);
    assert!(earlier > 0 && now > 0 && earlier + now == 12_000, "{report}");

    tokio::join!(whole.serve(), killed.serve());
    let (whole, killed) = tokio::join!(everything(&whole), everything(&killed));
    assert!(whole.len() > 600 && whole == killed);
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn what_is_new_in_mao_arrives_unless_its_session_has_changed_here() {
    let (mut rig, mut mao) = (store_with_data().await, Mao::sample().await);
    mao.import_into(&mut rig, &[]).await;
    let (old, tester) = (id(&session_titled(&rig, "缓存排查 ✨").await), signed_in(&rig, "tester").await);
    rig.data("DELETE", &format!("/sessions/{old}"), Value::Null).await;
    let continued = id(&session_titled(&tester, "On a laptop").await);
    tester.say(continued, "[[here]] Written here").await;
    rig.model.next("here").await.finish("Answered here").await;
    tester.phase(continued, "COMPLETED").await;
    let builder = signed_in(&rig, "builder-mao").await;
    let untouched = id(&session_titled(&builder, "Raise the timeout").await);
    let (ours, tasks) = (rig.session().await, pluck(&builder.executions(untouched).await, "id"));

    mao.sql(
        "INSERT INTO session (id, user_id, title, session_type, parent_session_id) VALUES
           (14, 1, 'Later', 'NORMAL', NULL), (15, 1, 'A later aside', 'SIDE_TASK', 1);
         INSERT INTO message (id, session_id, role, content) VALUES
           (50, 1, 'USER', 'More'), (51, 12, 'USER', 'More'), (52, 5, 'ASSISTANT', 'It is fine'), (53, 14, 'USER', 'New');
         UPDATE subagent_execution SET status = 'COMPLETED' WHERE id = 5",
    )
    .await;
    let report = mao.import_into(&mut rig, &[]).await;
    assert!(report.contains("2 sessions deleted here after an earlier import: 1, 15"), "{report}");
    assert!(report.contains("1 session changed both here and in Mao: 12"), "{report}");

    assert_eq!(pluck(&rig.get("/sessions").await, "title"), json!(["", "Ours", "Later"]));
    assert!(id(&session_titled(&rig, "Later").await) > ours);
    let (tester, builder) = (rig.with_token(&tester.token), rig.with_token(&builder.token));
    assert_eq!(
        pluck(&tester.messages(continued).await, "content"),
        json!(["Hello", "[[here]] Written here", "Answered here"])
    );
    let executions = builder.executions(untouched).await;
    assert_eq!((pluck(&executions, "id"), &executions[2]["status"]), (tasks, &json!("COMPLETED")));
    let review = builder.messages(executions[2]["childSessionId"].as_i64().unwrap()).await;
    assert_eq!(pluck(&review, "content"), json!(["Check it", "It is fine"]));
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn a_dry_run_counts_the_same_and_changes_nothing_even_beside_a_server() {
    let (mut rig, mao) = (Rig::new().await, Mao::sample().await);
    let dry = mao.import(&rig, &["--dry-run"]).await.unwrap();
    assert!(!rig.folder().join("data").exists());

    rig.serve().await;
    assert_eq!(mao.import(&rig, &["--dry-run"]).await.unwrap(), dry);
    assert!(mao.import(&rig, &[]).await.unwrap_err().contains("A server or another import is running"));
    assert!(!rig.folder().join("data/workspaces").exists());
    assert_eq!((rig.get("/audit/users").await.as_array().unwrap().len(), rig.session().await), (1, 1));
    assert_eq!(counts(&mao.import_into(&mut rig, &[]).await, "imported"), counts(&dry, "imported"));
}
