//! The forms that Chat Completions streams take in the wild.

use super::*;
use crate::chat::Chat;
use crate::events::MAX_EVENT_BYTES;

const HI: &str = r#"{"choices":[{"delta":{"content":"Hé🦀"}}]}"#;
const STOP: &str = r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#;
const A: &str = r#"{"path":"a"}"#;
const B: &str = r#"{"path":"b"}"#;

/// A body with the events `HI` and `STOP` filled in.
fn body(template: &str) -> String {
    template.replace("HI", HI).replace("STOP", STOP)
}

fn deltas(deltas: Value) -> Result<WholeReply, Failure> {
    let events = deltas.as_array().unwrap().iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    read::<Chat>(&(sse(events) + &body("data: STOP\n\n")))
}

#[test]
fn framing_does_not_change_a_reply() {
    for template in [
        "data: HI\n\ndata: STOP\n\ndata: [DONE]\n\n",
        "\u{feff}data: HI\r\n\r\ndata: STOP\r\n\r\n",
        "data:HI\r\rdata:STOP\r\rdata:[DONE]\r\r",
        "data: HI\n\ndata: STOP",
        "data: HI\ndata: STOP\ndata: [DONE]\n",
        ": wait\n\nid: 1\nretry: 5\nevent: message\ndata: HI\n\n:\n\ndata:\n\nevent: ping\ndata: pong\n\ndata: STOP\n\n",
        "data: HI\n\ndata: {\"choices\":\ndata: [{\"finish_reason\":\"eos\"}]}\n\n",
        "data: {\"choices\":[]}\n\ndata: HI\n\ndata: {\"choices\":null,\"error\":{}}\n\ndata: STOP\n\n",
        "data: {\"choices\":[{\"delta\":null,\"finish_reason\":\"\"}]}\n\ndata: HI\n\ndata: STOP\n\n",
        "data: HI\n\ndata: STOP\n\ndata: {\"usage\":{\"prompt_",
        "data: HI\n\ndata: STOP\n\ndata: [DONE]\n\ndata: HI\n\n",
        "data: HI\n\ndata: {\"choices\":[{\"message\":{\"content\":\"Hé🦀\"},\"finish_reason\":\"stop\"}]}\n\n",
        "HI\nSTOP\n",
        "\u{feff}\n{\n \"choices\": [{\"message\": {\"content\": \"Hé🦀\"},\n \"finish_reason\": \"length\"}]\n}",
    ] {
        assert_eq!(read::<Chat>(&body(template)).map(|reply| reply.text).as_deref(), Ok("Hé🦀"), "{template:?}");
    }
}

#[test]
fn a_reply_without_a_finish_reason_or_with_an_error_is_not_whole() {
    for (template, words) in [
        ("", "ended before"),
        ("data: HI\n\ndata: [DONE]\n\n", "ended before"),
        ("data: HI\n\ndata: {\"choices\":[{\"finish_reason\":\"\"}]}\n\n", "ended before"),
        ("data: HI\n\ndata: {\"choi", "ended before"),
        ("data: {\"choices\":[{\"delta\n\ndata: STOP\n\n", "unreadable"),
        ("data: HI\n\ndata: STOP\n\ndata: {\"error\":{\"message\":\"Oops\"}}\n\n", ": Oops"),
        ("data: HI\n\ndata: {\"error\":\"Oops\"}\n\ndata: STOP\n\n", ": Oops"),
        ("data: HI\n\nevent: error\ndata: Oops\n\ndata: STOP\n\n", ": Oops"),
        ("data: HI\n\nerror: {\"code\":500,\"message\":\"Oops\"}\n\ndata: STOP\n\ndata: [DONE]\n\n", ": Oops"),
        ("data: {\"choices\":[{\"error\":{\"message\":\"Oops\"},\"finish_reason\":\"stop\"}]}\n\n", ": Oops"),
        ("data: {\"object\":\"error\",\"message\":\"Oops\",\"code\":500}\n\n", ": Oops"),
        ("data: [{\"error\":{\"message\":\"Oops\"}}]\n\n", ": Oops"),
        ("data: HI\n\n[{\n  \"error\": {\"message\": \"Oops\"}\n}\n]", ": Oops"),
        ("data: {\"choices\":[{\"finish_reason\":\"error\"}]}\n\ndata: STOP\n\n", "broke off"),
        ("data: {\"choices\":[{\"finish_reason\":\"insufficient_system_resource\"}]}\n\n", "broke off"),
        ("{\"base_resp\":{\"status_code\":1002,\"status_msg\":\"Oops\"}}", ": Oops"),
        ("<html><head><title>Oops</title></head></html>", ": Oops"),
    ] {
        let failure = read::<Chat>(&body(template)).expect_err(template);
        assert!(failure.kind == RETRYABLE && failure.message.contains(words), "{template:?}: {failure:?}");
    }
}

#[test]
fn a_finish_reason_can_say_why_there_is_no_reply() {
    let unstarted = json!({ "tool_calls": [{ "index": 0, "function": { "name": "read", "arguments": "" } }] });
    for (delta, reason, kind) in [
        (unstarted, "length", RETRYABLE),
        (json!({ "content": "So" }), "model_context_window_exceeded", FailureKind::Overflow),
    ] {
        let body = sse([json!({ "choices": [{ "delta": delta, "finish_reason": reason }] })]);
        assert_eq!(read::<Chat>(&body).unwrap_err().kind, kind, "{reason}");
    }
}

#[test]
fn an_event_or_a_body_past_the_limit_is_refused() {
    for start in ["data: {\"a\":\"", "{\"a\":\"", ": "] {
        let failure = read_in::<Chat>(&(start.to_owned() + &"x".repeat(MAX_EVENT_BYTES)), 1 << 20).unwrap_err();
        assert!(failure.message.contains("8 MiB"), "{failure:?}");
    }
}

/// Rows of index, id, name and arguments, one fragment each.
fn calls(rows: &Value) -> Result<Vec<(String, String)>, Failure> {
    let delta = |row: &Value| {
        let function = json!({ "name": row[2], "arguments": row[3] });
        json!({ "tool_calls": [{ "index": row[0], "id": row[1], "function": function }] })
    };
    let reply = deltas(rows.as_array().unwrap().iter().map(delta).collect())?;
    Ok(reply.calls.into_iter().map(|call| (call.name, call.arguments)).collect())
}

#[test]
fn fragments_of_one_call_are_joined() {
    let (head, tail) = A.split_at(8);
    for (case, rows) in [
        ("nulls", json!([[0, "a", "read", null], [0, null, null, head], [0, "", "", tail]])),
        ("no index", json!([[null, "a", "read", head], [null, null, null, tail]])),
        ("an index of -1 and a number as id", json!([[-1, 7, "read", head], [-1, null, null, tail]])),
        ("a new index each time", json!([[0, "a", "read", ""], [1, null, null, head], [2, null, null, tail]])),
        ("a new id each time", json!([[0, "a", "read", ""], [0, "b", null, head], [0, "c", null, tail]])),
        ("a new id and the name each time", json!([[0, "a", "read", head], [0, "b", "read", tail]])),
        ("the name each time", json!([[0, "a", "read", ""], [0, "a", "read", head], [0, null, "read", tail]])),
        ("the name in pieces", json!([[0, "a", "re", ""], [0, null, "ad", ""], [0, null, null, A]])),
        ("the name late", json!([[0, "a", null, ""], [0, null, "read", head], [0, null, null, tail]])),
        ("the name last", json!([[0, "a", null, head], [0, null, null, tail], [0, null, "read", null]])),
        ("an object", json!([[0, "a", "read", { "path": "a" }]])),
        ("a placeholder first", json!([[0, "a", "read", "{}"], [0, null, null, head], [0, null, null, tail]])),
        ("a placeholder last", json!([[0, "a", "read", A], [0, "a", "read", "{}"], [1, null, null, ""]])),
        (
            "whole at the end",
            json!([[0, "a", "read", head], [0, null, null, tail], [0, "a", "read", "{\"path\": \"a\"}"]]),
        ),
        ("all so far each time", json!([[0, "a", "read", "{\"pa"], [0, null, null, head], [0, null, null, A]])),
    ] {
        assert_eq!(calls(&rows), Ok(vec![("read".into(), A.into())]), "{case}");
    }
}

#[test]
fn a_nested_object_is_not_taken_for_a_repeat() {
    let rows = json!([[0, "a", "read", "{\"path\":"], [0, null, null, A], [0, null, null, "}"]]);
    assert_eq!(calls(&rows).unwrap()[0].1, r#"{"path":{"path":"a"}}"#);
}

#[test]
fn two_calls_are_told_apart() {
    let (head, a, b) = (&A[..8], &A[8..], &B[8..]);
    for (case, rows) in [
        ("from 1", json!([[1, "a", "read", A], [2, "b", "read", B]])),
        ("all index 0", json!([[0, "a", "read", A], [0, "b", "read", ""], [0, null, null, B]])),
        ("no index", json!([[null, "a", "read", head], [null, null, null, a], [null, "b", "read", B]])),
        ("no index or id", json!([[null, "", "read", A], [null, null, "read", ""], [null, null, null, B]])),
        ("one id", json!([[0, "a", "read", A], [1, "a", "read", B]])),
        ("one id and one index", json!([[0, "a", "read", A], [0, "a", "read", B]])),
        ("mixed by index", json!([[0, "a", "read", head], [1, "b", "read", head], [0, "", "", a], [1, "", "", b]])),
        ("mixed by id", json!([[0, "a", "read", head], [0, "b", "read", head], [0, "a", "", a], [0, "b", "", b]])),
    ] {
        assert_eq!(calls(&rows), Ok(vec![("read".into(), A.into()), ("read".into(), B.into())]), "{case}");
    }
}

#[test]
fn a_call_may_come_in_the_older_field_or_in_a_plain_reply() {
    let function = json!({ "name": "read", "arguments": A });
    assert_eq!(deltas(json!([{ "function_call": function }])).unwrap().calls, [call("", "read", A)]);
    let message = json!({ "tool_calls": [{ "id": "a", "function": function }, { "id": "a", "function": function }] });
    let plain = json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] });
    assert_eq!(read::<Chat>(&plain.to_string()).unwrap().calls, [call("a", "read", A), call("a", "read", A)]);
}

#[test]
fn thinking_is_shown_once_and_goes_back_under_the_name_that_is_accepted() {
    let detail = |field: &str, text: &str| json!([{ "type": "reasoning.text", "index": 0, field: text }]);
    let part = |text: &str| json!({ "type": "thinking", "thinking": [{ "type": "text", "text": text }] });
    let joined = json!([{ "type": "reasoning.text", "index": 0, "text": "ab", "signature": "s" }]);
    for (thinking, echo) in [
        (json!([{ "reasoning_content": "a" }, { "reasoning_content": "b" }]), json!({ "reasoning_content": "ab" })),
        (json!([{ "reasoning_content": "ab", "reasoning": "ab" }]), json!({ "reasoning_content": "ab" })),
        (json!([{ "reasoning_content": "", "reasoning": "ab" }]), json!({})),
        (json!([{ "content": [part("a")] }, { "content": [part("b"), { "type": "text", "text": "" }] }]), json!({})),
        (
            json!([
                { "reasoning": "a", "reasoning_details": detail("text", "a") },
                { "reasoning_details": detail("text", "b") },
                { "reasoning_details": detail("signature", "s") },
            ]),
            json!({ "reasoning_details": joined }),
        ),
    ] {
        let mut stream = thinking.clone();
        stream.as_array_mut().unwrap().extend([json!({ "content": [{ "text": "No" }] }), json!({ "refusal": "." })]);
        let reply = deltas(stream).unwrap();
        assert_eq!((&*reply.thinking, &*reply.text), ("ab", "No."), "{thinking}");
        let mut sent = written::<Chat>(&model(), &[user("Go."), reply.entry(), user("On.")])["messages"][2].take();
        sent.as_object_mut().unwrap().retain(|field, _| field != "role" && field != "content");
        assert_eq!(sent, echo);
    }
}

#[test]
fn a_signature_goes_back_on_its_own_call() {
    let signature = json!({ "google": { "thought_signature": "s" } });
    let first = json!({ "id": "a", "function": { "name": "list" } });
    let second = json!({ "id": "b", "function": { "name": "read", "arguments": A }, "extra_content": signature });
    let reply = deltas(json!([{ "tool_calls": [first, second] }])).unwrap();
    let sent = &written::<Chat>(&model(), &[reply.entry()])["messages"][1]["tool_calls"];
    assert_eq!((sent[0].get("extra_content"), sent[1].get("extra_content")), (None, Some(&signature)));
}

#[test]
fn usage_is_found_wherever_it_comes_and_is_not_added_up() {
    let usage = json!({ "prompt_tokens": 9, "completion_tokens": 4.0, "prompt_cache_hit_tokens": 2 });
    let early = json!({ "usage": { "prompt_tokens": 9, "completion_tokens": 1 } });
    let zero = json!({ "usage": { "prompt_tokens": 0, "completion_tokens": null } });
    for events in [
        vec![early, json!({ "usage": usage }), zero],
        vec![json!({ "choices": [{ "usage": usage }] })],
        vec![json!({ "x_groq": { "usage": usage } })],
    ] {
        let reply = read::<Chat>(&(body("data: STOP\n\n") + &sse(events))).unwrap();
        assert_eq!(reply.usage, Usage { prompt_tokens: 9, completion_tokens: 4, cached_tokens: 2, ..Usage::default() });
    }
}

#[test]
fn what_follows_the_end_of_a_stream_is_not_read() {
    let event = json!({ "choices": [{ "delta": { "content": "Hi" }, "finish_reason": "stop" }] });
    for after in ["error: too late\n".into(), event.to_string()] {
        let body = format!("data: {event}\n\ndata: [DONE]\n\n{after}");
        assert_eq!(read::<Chat>(&body).unwrap().text, "Hi", "{after}");
    }
}
