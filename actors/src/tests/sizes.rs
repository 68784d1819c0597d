//! Replies, pages and backlogs keep to their limits, however much there is to tell.

use protocol::wire::{AuditQuery, ClientKind, MessageQuery, Role, SessionId, SessionQuery};
use protocol::{Error, Limits};
use serde_json::{Value, json};

use super::rig::{CONTEXT_WINDOW, Parent, Rig, test, test_with};

/// Children that have finished a long task with a long result. `word` fills both.
async fn finish_children(rig: &Rig, parent: &Parent, count: usize, word: &str) {
    for number in 0..count {
        let task = format!("child{number} {}", word.repeat(3_000));
        parent.tool("spawn_subagent", json!({"agent_type": "coder", "task": task})).await;
        rig.model.next(&format!("child{number}")).await.finish(&format!("REPORT{}", word.repeat(20_000)));
        parent.settle().await;
    }
}

fn outcomes_in(reply: &Value) -> usize {
    reply["results"].as_array().unwrap().len()
}

#[test]
fn a_delivery_counts_every_field_and_every_escape() {
    test(async |rig| {
        for word in ["é", "\""] {
            let parent = rig.session(json!({})).await;
            finish_children(&rig, &parent, 16, word).await;
            let reply = parent.tool("wait_subagents", json!({})).await;
            assert!((62_000..=64_000).contains(&reply.to_string().chars().count()));
            assert_eq!((outcomes_in(&reply), &reply["all_completed"]), (16, &json!(true)));
        }
    });
}

#[test]
fn outcomes_that_do_not_fit_in_a_callers_bytes_stay_undelivered() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        finish_children(&rig, &parent, 5, "语").await;
        let call = async |name, arguments| {
            let reply = rig.client.call_tool_within(parent.id, name, arguments, 9_000).await.unwrap();
            assert!(reply.to_string().len() <= 9_000);
            reply
        };
        let first = call("wait_subagents", json!({})).await;
        assert_eq!([&first["completed"], &first["undelivered"]], [2, 3]);
        assert_eq!(first["all_completed"], false);
        assert_eq!(parent.records().await[1..3], ["COMPLETED DELIVERED", "COMPLETED PENDING"]);
        assert_eq!(outcomes_in(&call("wait_subagents", json!({})).await), 2);
        assert_eq!(call("wait_subagents", json!({})).await["all_completed"], true);

        let (mut outcome, mut whole) = (first["results"][0].clone(), String::new());
        loop {
            whole += outcome["result"].as_str().unwrap();
            let Some(offset) = outcome.get("next_offset") else { break };
            outcome = call("check_subagent", json!({"task_id": outcome["task_id"], "offset": offset})).await;
        }
        assert_eq!(whole, format!("REPORT{}", "语".repeat(20_000)));
        let too_small = rig.client.call_tool_within(parent.id, "wait_subagents", json!({}), 10).await;
        assert!(matches!(too_small, Err(Error::Invalid(_))));
    });
}

#[test]
fn a_parent_gets_what_one_notice_cannot_hold_before_its_run_completes() {
    test(async |rig| {
        let parent = rig.session(json!({"modelName": "large"})).await;
        finish_children(&rig, &parent, 12, "\u{1}").await;
        parent.say("parent").await;
        let mut delivered = Vec::new();
        while delivered.iter().sum::<usize>() < 12 {
            let turn = rig.model.next("parent").await;
            let notice = parent.messages(parent.id).await.into_iter().rfind(|message| message.role == Role::System);
            let text = notice.unwrap().content;
            assert!(text.chars().count() <= 64_000);
            delivered.push(text.matches("REPORT").count());
            turn.finish("Noted.");
        }
        assert_eq!((delivered.len(), delivered.iter().sum::<usize>()), (2, 12));
        assert_eq!(parent.records().await, ["COMPLETED DELIVERED"; 12]);
    });
}

#[test]
fn a_list_of_progress_that_does_not_fit_says_how_many_are_left_out() {
    test(async |rig| {
        let (parent, mut children) = (rig.session(json!({})).await, Vec::new());
        for number in 0..16 {
            let child = parent.spawn(&format!("child{number}")).await;
            child.turn.say(&"语".repeat(500));
            children.push(child);
        }
        children.pop().unwrap().turn.finish(&"word ".repeat(2_000));
        parent.settle().await;
        for (name, arguments, tasks) in
            [("check_subagent", json!({}), 16), ("wait_subagents", json!({"until": "any"}), 15)]
        {
            let reply = rig.client.call_tool_within(parent.id, name, arguments, 4_096).await.unwrap();
            let listed = reply["background_subagents"].as_array().unwrap().len() as u64;
            assert!(reply.to_string().len() <= 4_096 && listed > 0);
            assert_eq!(listed + reply["left_out"].as_u64().unwrap_or(0), tasks);
        }
    });
}

#[test]
fn pages_end_at_four_mebibytes_and_join_without_gap_or_repeat() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        turn.say(&"x".repeat(5 << 20));
        turn.call("check_subagent", json!({}));
        let _open = rig.model.next("parent").await;
        // Each takes twice its length in JSON, and waits in the inbox.
        for number in 0..3 {
            parent.say(&format!("{number}{}", "\"".repeat(900_000))).await;
        }

        let (mut pages, mut query) = (Vec::new(), MessageQuery::default());
        while pages.is_empty() || query.before_message_id.is_some() {
            let page = rig.client.messages(parent.id, query.clone()).await.unwrap();
            assert!(page.messages.len() == 1 || json!(page).to_string().len() <= 4 << 20);
            assert_eq!(page.has_more, page.next_before_message_id.is_some());
            query.before_message_id = page.next_before_message_id;
            pages.insert(0, String::from_iter(page.messages.iter().map(|message| &message.content[..1])));
        }
        // The "A" begins the warning that the reply is too long for the model's context.
        assert_eq!(pages, ["p", "x", "{", "A0", "12"]);
    });
}

#[test]
fn a_keyword_that_no_title_could_hold_is_bad_input() {
    test(async |rig| {
        let query = SessionQuery { keyword: Some("%".repeat(60_000)), ..SessionQuery::default() };
        assert!(matches!(rig.client.sessions(query).await, Err(Error::Invalid(_))));
    });
}

#[test]
fn a_watcher_may_fall_behind_by_a_round_whose_results_fit_its_backlog_once() {
    let mut limits = Limits::default();
    limits.max_backlog_bytes = 200_000;
    test_with(limits, async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        std::fs::write(parent.workspace.join("a.txt"), format!("{}\n", "x".repeat(99)).repeat(140)).unwrap();
        let mut slow = rig.socket(ClientKind::Browser);
        slow.subscribe(parent.id).await;
        turn.calls(&vec![("read_file", json!({"path": "a.txt"})); 10]);
        let _open = rig.model.next("parent").await;
        parent.settle().await;
        for _ in 0..10 {
            assert!(slow.until("tool_call_result", parent.id).await["result"].as_str().unwrap().len() > 13_000);
        }

        let (parent, turn) = rig.parent("talker", json!({})).await;
        slow.subscribe(parent.id).await;
        turn.finish(&"y".repeat(300_000));
        parent.settle().await;
        slow.until_phase("COMPLETED", parent.id).await;
    });
}

#[test]
fn a_subscription_ends_with_a_childs_run_or_its_trees_deletion() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let is_watched = |session: SessionId| rig.runtime.services.hub.has_audience(session);
        let mut socket = rig.socket(ClientKind::Browser);
        socket.subscribe(parent.id).await;
        let (followed, chosen) = (parent.spawn("followed").await, parent.spawn("chosen").await);
        socket.subscribe(chosen.id).await;
        followed.turn.finish("one");
        chosen.turn.finish("two");
        parent.wait().await;
        parent.settle().await;
        assert_eq!([followed.id, chosen.id].map(is_watched), [false, true]);

        let follow_up = || parent.tool("subagent_followup", json!({"child_session_id": followed.id, "task": "more"}));
        follow_up().await;
        rig.model.next("followed").await.finish("again");
        assert_eq!(socket.until("content_delta", followed.id).await["delta"], "one");
        assert_eq!(socket.until("content_delta", followed.id).await["delta"], "again");
        parent.wait().await;
        socket.send(json!({"type": "unsubscribe", "sessionId": followed.id})).await;
        follow_up().await;
        assert!(!is_watched(followed.id));

        rig.client.delete_session(parent.id).await.unwrap();
        socket.until("session_deleted", parent.id).await;
        assert_eq!([parent.id, chosen.id].map(is_watched), [false, false]);
    });
}

#[test]
fn a_compacted_history_is_loaded_from_its_summary_on_and_gives_the_same_request() {
    test(async |mut rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        std::fs::write(parent.workspace.join("early.txt"), "read once").unwrap();
        turn.call("read_file", json!({"path": "early.txt"}));
        for round in 0..36 {
            let turn = rig.model.next("parent").await;
            if turn.tools().is_empty() {
                turn.finish(&format!("SUMMARY-{round}"));
                let before = rig.model.next("parent").await.text();
                rig = rig.crash().await;
                let turn = rig.model.next("parent").await;
                assert_eq!(turn.text(), before);
                turn.call("read_file", json!({"path": format!("gone-{round}")}));
                continue;
            }
            turn.say(&format!("round-{round} {:200}", ""));
            turn.request_call("read_file", &json!({"path": format!("missing-{round}")}));
            // Twice in a row, so that what one summary keeps reaches back past the one before.
            turn.end(if matches!(round, 14 | 28 | 30) { CONTEXT_WINDOW as i64 } else { 100 });
        }

        let (_open, store) = (rig.model.next("parent").await, &rig.runtime.services.store);
        let loaded = store.load_tree(parent.id).await.unwrap().unwrap().parent.history;
        assert_eq!(store.whole_history(parent.id, 6_000).await.unwrap(), None);
        let whole = store.whole_history(parent.id, 60_000).await.unwrap().unwrap();
        assert_eq!(whole.iter().filter(|row| row.content.contains("SUMMARY-")).count(), 3);
        assert!(loaded.len() < whole.len() / 2, "{} of {}", loaded.len(), whole.len());
        assert!(loaded.iter().filter_map(|row| row.seen.as_ref()).any(|seen| seen.0.contains_key("early.txt")));
    });
}

#[test]
fn a_page_of_the_audit_ends_early_when_its_tasks_are_long() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        for number in 0..6 {
            let task = format!("child{number} {}", "x".repeat(1_000_000));
            parent.tool("spawn_subagent", json!({"agent_type": "coder", "task": task})).await;
        }
        let first = rig.client.audit_executions(Default::default()).await.unwrap();
        let query = AuditQuery { cursor: first.next_cursor, ..AuditQuery::default() };
        let second = rig.client.audit_executions(query).await.unwrap();
        assert_eq!((first.items.len(), second.items.len(), second.next_cursor), (4, 2, None));
    });
}
