//! What is particular to Responses and Anthropic streams.

use super::vendors::{Say, Vendor};
use super::*;
use crate::anthropic::Anthropic;
use crate::chat::Chat;
use crate::responses::Responses;

fn kinds(parts: &Value) -> Vec<&str> {
    parts.as_array().unwrap().iter().map(|part| part["type"].as_str().unwrap()).collect()
}

#[test]
fn a_reply_goes_back_in_the_order_in_which_it_came() {
    let call = Say::Call { id: "a", arguments: "{}" };
    let parts = [Say::Think("1"), Say::Text("One."), Say::Think("2"), call, Say::Text("Two."), Say::Think("3")];
    let reply = read::<Anthropic>(&Vendor(Api::Anthropic).stream(&parts)).unwrap();
    let sent = &written::<Anthropic>(&model(), &[reply.entry()])["messages"][0]["content"];
    assert_eq!(kinds(sent), ["thinking", "text", "thinking", "tool_use", "text"]);
    assert_eq!([&sent[1]["text"], &sent[4]["text"]], ["One.", "Two."]);
    let reply = read::<Responses>(&Vendor(Api::Responses).stream(&parts)).unwrap();
    let sent = &written::<Responses>(&model(), &[reply.entry()])["input"];
    assert_eq!(kinds(sent), ["reasoning", "message", "reasoning", "function_call", "message"]);
}

#[test]
fn anthropic_gets_back_redacted_thinking_but_not_unsigned_thinking() {
    let redacted = json!({ "type": "redacted_thinking", "data": "opaque" });
    let tool_use = json!({ "type": "tool_use", "id": "a", "name": "read", "input": { "path": "a" } });
    let content = json!([{ "type": "thinking", "thinking": "Hm.", "signature": "" }, redacted, tool_use]);
    let plain = json!({ "type": "message", "content": content, "stop_reason": "tool_use" });
    let reply = read::<Anthropic>(&plain.to_string()).unwrap();
    assert_eq!(reply.thinking, "Hm.");
    assert_eq!(written::<Anthropic>(&model(), &[reply.entry()])["messages"][0]["content"], json!([redacted, tool_use]));
}

#[test]
fn only_anthropic_itself_is_asked_for_the_newer_version() {
    for (url, version) in [("https://api.anthropic.com/v1", "2026-10-21"), ("https://gateway.test/v1", "2023-06-01")] {
        assert_eq!(Anthropic::headers(&url.parse().unwrap(), None), [("anthropic-version", version.into())]);
    }
}

#[test]
fn responses_gets_back_a_phase_but_not_reasoning_that_it_would_have_to_look_up() {
    let reasoning = json!({ "type": "reasoning", "id": "rs_1", "summary": [{ "text": "Hm." }] });
    let message = json!({ "type": "message", "phase": "commentary", "content": [{ "text": "So." }] });
    let plain = json!({ "status": "completed", "error": null, "output": [reasoning, message] });
    let reply = read::<Responses>(&plain.to_string()).unwrap();
    assert_eq!(reply.thinking, "Hm.");
    let sent = json!([{ "type": "message", "role": "assistant", "content": "So.", "phase": "commentary" }]);
    assert_eq!(written::<Responses>(&model(), &[reply.entry()])["input"], sent);
}

#[test]
fn responses_items_are_found_without_an_index_and_completed_from_the_last_event() {
    let read_a =
        json!({ "type": "function_call", "id": "f", "call_id": "a", "name": "read", "arguments": "{\"p\":1}" });
    let list = json!({ "type": "function_call", "call_id": "b", "name": "list", "arguments": "" });
    let output = json!([{ "type": "message", "content": [{ "text": "So." }] }, read_a, list]);
    let reply = read::<Responses>(&sse([
        json!({ "type": "response.output_text.delta", "item_id": "m", "delta": "So." }),
        json!({ "type": "response.output_item.added", "item": read_a }),
        json!({ "type": "response.function_call_arguments.delta", "item_id": "f", "delta": "{\"p" }),
        json!({ "type": "response.completed", "response": { "output": output } }),
    ]))
    .unwrap();
    assert_eq!((&*reply.text, reply.calls), ("So.", vec![call("a", "read", "{\"p\":1}"), call("b", "list", "{}")]));
}

#[test]
fn an_answer_that_reaches_the_token_limit_is_whole_but_a_call_that_had_not_begun_is_not() {
    let incomplete = json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" } });
    let incomplete = sse([json!({ "type": "response.incomplete", "response": incomplete })]);
    for (part, expected) in
        [(Say::Text("So"), Ok(Some(FinishReason::Length))), (Say::Call { id: "a", arguments: "" }, Err(RETRYABLE))]
    {
        let responses = read::<Responses>(&(Vendor(Api::Responses).stream_without_ending(&[part]) + &incomplete));
        let anthropic = read::<Anthropic>(&Vendor(Api::Anthropic).stream(&[part]).replace("end_turn", "max_tokens"));
        for reply in [responses, anthropic] {
            assert_eq!(reply.map(|reply| reply.finish_reason).map_err(|failure| failure.kind), expected);
        }
    }
}

#[test]
fn a_stream_cut_at_any_byte_is_a_passing_failure_or_the_whole_reply() {
    fn check<F: Format>(api: Api) {
        let parts = [Say::Think("Hm."), Say::Text("So."), Say::Call { id: "a", arguments: "{\"p\":1}" }];
        let body = Vendor(api).stream(&parts);
        for end in 0..body.len() {
            match read_in::<F>(&body[..end], usize::MAX) {
                Ok(reply) => assert_eq!((&*reply.text, reply.calls), ("So.", vec![call("a", "read", "{\"p\":1}")])),
                Err(failure) => assert_eq!(failure.kind, RETRYABLE),
            }
        }
    }
    check::<Chat>(Api::Chat);
    check::<Responses>(Api::Responses);
    check::<Anthropic>(Api::Anthropic);
}
