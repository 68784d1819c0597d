//! LOCAL calls: which executor gets them, and what becomes of one that is never answered.

use std::time::Duration;

use protocol::wire::{ClientKind, Peer};
use serde_json::json;

use super::rig::{Socket, Stuck, test};

#[test]
fn a_call_whose_executor_goes_has_an_unknown_outcome_and_is_not_sent_again() {
    test(async |rig| {
        let stuck = Stuck::start(&rig).await;
        let _bystander = rig.socket(ClientKind::Executor);
        drop(stuck.executor);
        let (mut next, _other_kind) = (rig.socket(ClientKind::Executor), rig.socket(ClientKind::Cli));
        let turn = rig.model.next("child").await;
        assert!(turn.text().contains("outcome unknown"));
        turn.call("shell", json!({"command": "second"}));
        assert_eq!(next.until("tool_execute", stuck.child.id).await["arguments"], r#"{"command":"second"}"#);
    });
}

#[test]
fn a_call_that_overruns_its_timeout_has_an_unknown_outcome() {
    test(async |rig| {
        let mut stuck = Stuck::start(&rig).await;
        rig.pass(Duration::from_secs(610)).await;
        stuck.executor.until("tool_cancel", stuck.child.id).await;
        assert!(rig.model.next("child").await.text().contains("outcome unknown"));
    });
}

#[test]
fn a_tree_stays_with_its_executor_and_waits_a_minute_for_it() {
    test(async |rig| {
        let named = |id: &str| {
            Socket::open(&rig.client, Peer { client: ClientKind::Executor, executor_id: Some(id.into()), root: None })
        };
        let mut laptop = named("laptop");
        let (parent, turn) = rig.parent("parent", json!({"executionMode": "LOCAL"})).await;
        turn.call("read_file", json!({"path": "a"}));
        let call = laptop.until("tool_execute", parent.id).await;
        laptop.reply(&call, "tool_result", "text").await;
        drop(laptop);

        let _desktop = named("desktop");
        rig.model.next("parent").await.call("read_file", json!({"path": "b"}));
        parent.settle().await;
        rig.pass(Duration::from_secs(61)).await;
        let turn = rig.model.next("parent").await;
        assert!(turn.text().contains("did not connect within 60 s"));

        turn.call("read_file", json!({"path": "c"}));
        parent.settle().await;
        assert_eq!(named("laptop").until("tool_execute", parent.id).await["arguments"], r#"{"path":"c"}"#);
    });
}

#[test]
fn watchers_learn_how_a_terminal_decided_even_if_it_does_not_say() {
    test(async |rig| {
        let mut terminal = rig.socket(ClientKind::Cli);
        let (parent, turn) = rig.parent("parent", json!({"executionMode": "LOCAL"})).await;
        terminal.subscribe(parent.id).await;
        turn.call("shell", json!({"command": "make"}));
        let call = terminal.until("tool_execute", parent.id).await;
        terminal.reply(&call, "tool_approval", "").await;
        terminal.reply(&call, "tool_error", "denied").await;
        assert_eq!(terminal.until("approval_resolved", parent.id).await["approved"], false);
    });
}

#[test]
fn only_the_executor_that_got_a_call_can_answer_it() {
    test(async |rig| {
        let stuck = Stuck::start(&rig).await;
        rig.socket(ClientKind::Executor).reply(&stuck.call, "tool_result", "forged").await;
        stuck.executor.reply(&stuck.call, "tool_result", "real").await;
        assert_eq!(rig.model.next("child").await.results(), ["real"]);
    });
}

#[test]
fn a_terminal_that_watches_the_parent_gets_a_childs_call_under_the_parents_id() {
    test(async |rig| {
        let mut terminal = rig.socket(ClientKind::Cli);
        let parent = rig.session(json!({"executionMode": "LOCAL"})).await;
        terminal.subscribe(parent.id).await;
        parent.spawn("child").await.turn.call("shell", json!({"command": "make"}));
        let call = terminal.until("tool_execute", parent.id).await;
        assert!(call["executionId"].is_null() && call["needApproval"] == true, "{call}");
        terminal.send(json!({"type": "tool_approval", "requestId": call["requestId"], "approved": false})).await;
        terminal.reply(&call, "tool_error", "Not now").await;
        let result = rig.model.next("child").await.results().remove(0);
        assert_eq!((&result["denied_by"], &result["reason"]), (&json!("user"), &json!("Not now")));
    });
}

#[test]
fn a_childs_call_that_a_terminal_of_another_session_ignores_ends_with_the_reason() {
    test(async |rig| {
        let mut terminal = rig.socket(ClientKind::Cli);
        let child = rig.session(json!({"executionMode": "LOCAL"})).await.spawn("child").await;
        child.turn.call("shell", json!({"command": "make"}));
        terminal.until("tool_execute", child.id).await;
        rig.pass(Duration::from_secs(61)).await;
        terminal.until("tool_cancel", child.id).await;
        assert!(rig.model.next("child").await.text().contains("does not watch this session"));
    });
}

#[test]
fn an_executor_of_release_0_1_0_still_gives_the_workspaces_instructions() {
    test(async |rig| {
        let peer = Peer { client: ClientKind::Executor, executor_id: None, root: Some("/project".into()) };
        let mut executor = Socket::open(&rig.client, peer);
        let parent = rig.session(json!({"executionMode": "LOCAL"})).await;
        parent.say("parent").await;
        for (kind, text) in [("tool_error", "Unknown tool"), ("tool_error", "No such file"), ("tool_result", "RULES")] {
            let call = executor.until("tool_execute", parent.id).await;
            executor.reply(&call, kind, text).await;
        }
        assert!(rig.model.next("parent").await.request.system.contains("CLAUDE.md:\n\nRULES"));
        assert!(parent.messages(parent.id).await.iter().any(|message| message.content.contains("older release")));
    });
}
