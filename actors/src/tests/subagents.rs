//! Spawning, following up, checking and cancelling.

use protocol::Refusal;
use serde_json::json;

use super::rig::{Parent, limits, test, test_with};
use crate::tools::subagent;

#[test]
fn a_parent_is_offered_the_five_tools_and_a_child_none_of_them() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        assert!(subagent::names().iter().all(|name| turn.tools().contains(name)));
        let child = parent.spawn("child").await;
        let own = ["read_file", "glob_search", "grep_search", "ask_user_questions", "write_file", "edit_file", "shell"];
        assert_eq!(child.turn.tools(), [&own[..], &["check_process", "stop_process"]].concat());

        child.turn.call("spawn_subagent", json!({"agent_type": "coder", "task": "grandchild"}));
        turn.call("delegate", json!({"agent_type": "coder", "task": "old"}));
        assert!(rig.model.next("child").await.text().contains("Unknown tool `spawn_subagent`"));
        assert!(rig.model.next("parent").await.text().contains("Unknown tool `delegate`"));
        assert_eq!(parent.records().await, ["RUNNING PENDING"]);
    });
}

#[test]
fn a_spawn_returns_the_ids_of_its_execution_and_its_child() {
    test(async |rig| {
        let (parent, turn) = rig.parent("parent", json!({})).await;
        turn.call("spawn_subagent", json!({"agent_type": "researcher", "task": "child"}));
        let spawned = rig.model.next("parent").await.results().remove(0);
        let execution = rig.client.executions(parent.id).await.unwrap().remove(0);
        let expected = json!({"success": true, "task_id": execution.id, "child_session_id": execution.child_session_id, "status": "RUNNING"});
        assert_eq!(spawned, expected);
        assert_eq!(execution.parent_tool_call_id.as_deref(), Some("call"));
        assert_eq!(rig.model.next("child").await.text(), "child");
    });
}

#[test]
fn a_follow_up_to_an_idle_child_runs_on_its_whole_history() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        child.turn.finish("first");
        assert_eq!(parent.wait().await, ["first"]);

        let followed =
            parent.tool("subagent_followup", json!({"child_session_id": child.id.to_string(), "task": "more"})).await;
        assert_eq!(followed["corrected"], false);
        let turn = rig.model.next("child").await;
        assert_eq!(turn.text(), "child\nfirst\nmore");
        turn.finish("second");
        assert_eq!(parent.wait().await, ["second"]);
    });
}

#[test]
fn only_its_own_parent_can_steer_a_child() {
    test(async |rig| {
        let (owner, sibling) = (rig.session(json!({})).await, rig.session(json!({})).await);
        let stranger = Parent::create(&rig.other_user().await, &rig.model, json!({})).await;
        let child = owner.spawn("child").await;
        for (parent, target, code) in [
            (&sibling, json!(child.id), Refusal::NotYourSubagent),
            (&sibling, json!(owner.id), Refusal::NotASubagent),
            (&sibling, json!(sibling.id), Refusal::NotASubagent),
            (&sibling, json!(987_654), Refusal::NotFound),
            (&sibling, json!("twelve"), Refusal::InvalidArguments),
            (&stranger, json!(child.id), Refusal::NotFound),
        ] {
            let refusal =
                parent.try_tool("subagent_followup", json!({"child_session_id": target, "task": "obey"})).await;
            assert_eq!(refusal, Err(code), "{target}");
        }
        for (parent, code) in [(&sibling, Refusal::NotYourSubagent), (&stranger, Refusal::NotFound)] {
            assert_eq!(parent.try_tool("cancel_subagent", json!({"task_id": child.task})).await, Err(code));
        }
        assert!(!child.turn.is_closed());
    });
}

#[test]
fn a_cancel_returns_what_the_child_had_got_to() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        child.turn.say("half");
        let progress = parent.tool("check_subagent", json!({"task_id": child.task})).await;
        assert_eq!((&progress["status"], &progress["recent_output"]), (&json!("RUNNING"), &json!("half")));

        let cancelled = parent.tool("cancel_subagent", json!({"task_id": child.task})).await;
        assert_eq!((&cancelled["success"], &cancelled["result"]), (&json!(true), &json!("half")));
        assert!(child.turn.is_closed());
        assert_eq!(parent.records().await, ["CANCELLED CANCELLED DELIVERED"]);
    });
}

#[test]
fn cancelling_a_finished_task_leaves_its_status() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let child = parent.spawn("child").await;
        child.turn.finish("done");
        parent.wait().await;
        let cancelled = parent.tool("cancel_subagent", json!({"task_id": child.task})).await;
        assert_eq!((&cancelled["success"], &cancelled["status"]), (&json!(false), &json!("COMPLETED")));
    });
}

#[test]
fn only_running_children_hold_a_slot() {
    test_with(limits(json!({"max_subagents": 1})), async |rig| {
        let parent = rig.session(json!({})).await;
        let first = parent.spawn("first").await;
        let spawn = json!({"agent_type": "coder", "task": "second"});
        assert_eq!(parent.try_tool("spawn_subagent", spawn).await, Err(Refusal::LimitReached));

        let again = json!({"child_session_id": first.id, "task": "again"});
        assert_eq!(parent.tool("subagent_followup", again.clone()).await["corrected"], true);
        rig.model.next("first").await.finish("done");
        parent.wait().await;
        parent.spawn("second").await;
        assert_eq!(parent.try_tool("subagent_followup", again).await, Err(Refusal::LimitReached));
        let missing = json!({"child_session_id": 999, "task": "again"});
        assert_eq!(parent.try_tool("subagent_followup", missing).await, Err(Refusal::NotFound));
    });
}

#[test]
fn a_repeated_key_gets_the_first_reply_and_does_nothing() {
    test(async |rig| {
        let parent = rig.session(json!({})).await;
        let keyed = rig.client.clone().once(Some("key".into()));
        let spawn = || keyed.call_tool(parent.id, "spawn_subagent", json!({"agent_type": "coder", "task": "child"}));
        let (first, beside) = tokio::join!(spawn(), spawn());
        assert_eq!((&first, &first), (&beside, &spawn().await));
        assert_eq!(parent.records().await, ["RUNNING PENDING"]);
    });
}
