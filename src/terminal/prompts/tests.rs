//! Prompts as they come, are shown, are answered and are withdrawn.

use actors::wire::Scope;
use serde_json::{Value, json};

use super::*;

const CHILD: SessionId = SessionId(2);

fn approval(id: &str, tool: &str, arguments: Value, prefix: Option<&str>) -> Event {
    Event::ApprovalRequest(Approval {
        request_id: id.into(),
        tool_call_id: id.into(),
        tool_name: tool.into(),
        arguments: arguments.to_string(),
        reason: "It has to ask.".into(),
        prefix: prefix.map(Into::into),
        asked_in_terminal: false,
    })
}

fn command(id: &str) -> Event {
    approval(id, "shell", json!({ "command": "make test" }), Some("make test"))
}

fn show(prompts: &mut Prompts) -> Option<LogEntry> {
    prompts.show(|session| format!("coder #{session}"))
}

fn opened(events: &[Event]) -> Prompts {
    let mut prompts = Prompts::default();
    for event in events {
        assert!(!prompts.apply(CHILD, event));
    }
    prompts
}

#[test]
fn a_line_is_a_decision_only_if_it_is_plainly_one() {
    let chain = approval("a", "shell", json!({ "command": "a; b" }), None);
    let write = approval("a", "write_file", json!({}), None);
    for (event, line, expected) in [
        (command("a"), " Yes ", Some((true, None, None))),
        (command("a"), "r", Some((true, None, Some(Scope::Prefix)))),
        (command("a"), "no, use cargo", Some((false, Some("use cargo"), None))),
        (command("a"), "", None),
        (command("a"), "yes and also tell the researcher", None),
        (write, "remember", Some((true, None, Some(Scope::Tool)))),
        (chain, "r", None),
    ] {
        let mut prompts = opened(&[event]);
        show(&mut prompts);
        let expected = expected.map_or(AnswerProgress::NotUnderstood, |(approved, reason, scope)| {
            let (reason, remember) = (reason.map(Into::into), scope.map(Remember::Scope));
            AnswerProgress::Complete(
                CHILD,
                Response::Decision(Decision { request_id: "a".into(), approved, reason, remember }),
            )
        });
        assert_eq!(prompts.answer(line), expected, "{line}");
    }
}

#[test]
fn a_prompt_that_has_not_been_shown_cannot_be_answered() {
    let mut prompts = opened(&[command("a"), command("a"), command("b"), command("c")]);
    assert_eq!(prompts.answer("y"), AnswerProgress::NotUnderstood);
    show(&mut prompts);
    assert!(matches!(prompts.answer("y"), AnswerProgress::Complete(..)));
    assert_eq!(prompts.answer("y"), AnswerProgress::NotUnderstood);

    show(&mut prompts);
    assert!(prompts.apply(CHILD, &Event::ApprovalResolved { request_id: "b".into(), approved: false }));
    assert_eq!(prompts.answer("y"), AnswerProgress::NotUnderstood);
    assert!(show(&mut prompts).is_some() && show(&mut prompts).is_none());
}

#[test]
fn an_approval_names_who_asks_and_shows_every_argument() {
    let arguments = json!({ "new_string": "c\x1b[8m", "old_string": "a\nb\n", "path": "x.rs", "replace_all": true });
    let entry = show(&mut opened(&[approval("a", "edit_file", arguments, None)])).unwrap();
    assert_eq!(entry.headline, "coder #2 asks to use edit_file");
    assert_eq!(entry.detail, "It has to ask.\npath: \"x.rs\"\nreplace_all: true\n- a\n- b\n+ c\\u{1b}[8m");
}

#[test]
fn questions_are_asked_in_turn_and_answered_together() {
    let options = json!([{ "label": "red" }, { "label": "blue" }]);
    let questions = json!([
        { "question": "One?", "options": options },
        { "question": "Many?", "options": options, "multiSelect": true },
        { "question": "Other?", "options": options },
    ]);
    let asked = json!({ "requestId": "q", "toolCallId": "q", "questions": questions });
    let mut prompts = opened(&[Event::AskUserQuestions(serde_json::from_value(asked).unwrap())]);
    let [both, second, many, own] = ["1 2", "2", "1, 2", "green"].map(|line| {
        show(&mut prompts);
        prompts.answer(line)
    });
    assert_eq!(
        [both, second, many],
        [AnswerProgress::NotUnderstood, AnswerProgress::NextQuestion, AnswerProgress::NextQuestion]
    );
    let expected = json!({ "requestId": "q", "answers": [
        { "question": "One?", "selectedLabels": ["blue"] },
        { "question": "Many?", "selectedLabels": ["red", "blue"] },
        { "question": "Other?", "customInput": "green" },
    ] });
    assert_eq!(own, AnswerProgress::Complete(CHILD, Response::Answers(serde_json::from_value(expected).unwrap())));
}
