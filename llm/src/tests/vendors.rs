//! Each vendor's side of its wire format: the requests it refuses, and how it streams a reply.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::mock::{KEY, Turn};
use super::sse;
use crate::Api;

pub const SIGNATURE: &str = "c2lnbmVk";

/// A part of a reply. Text and arguments are streamed in two pieces each.
#[derive(Clone, Copy)]
pub enum Say {
    Think(&'static str),
    Text(&'static str),
    Call { id: &'static str, arguments: &'static str },
}

pub struct Vendor(pub Api);

impl Vendor {
    /// A reply that took 100 prompt tokens, 60 of them cached, and 10 completion tokens.
    pub fn stream(&self, parts: &[Say]) -> String {
        let (events, finish_reason) = self.events(parts);
        sse(events) + &finish_reason
    }

    pub fn stream_without_ending(&self, parts: &[Say]) -> String {
        sse(self.events(parts).0)
    }

    pub fn error(&self, code: &str, message: &str) -> Value {
        match self.0 {
            Api::Anthropic => json!({ "type": "error", "error": { "type": code, "message": message } }),
            _ => json!({ "error": { "code": code, "message": message } }),
        }
    }

    pub fn error_event(&self, code: &str, message: &str) -> String {
        sse([match self.0 {
            Api::Responses => json!({ "type": "response.failed", "response": self.error(code, message) }),
            _ => self.error(code, message),
        }])
    }

    fn events(&self, parts: &[Say]) -> (Vec<Value>, String) {
        match self.0 {
            Api::Chat => chat_events(parts),
            Api::Responses => responses_events(parts),
            _ => anthropic_events(parts),
        }
    }

    /// Panics at a request that the vendor would refuse.
    pub fn check(&self, turn: &Turn) {
        let body = &turn.body;
        assert_eq!((word(&body["model"]).starts_with("main"), &body["stream"]), (true, &json!(true)));
        assert_eq!(turn.headers["content-type"], "application/json");
        let path = turn.path.split('?').next().unwrap();
        if self.0 == Api::Anthropic {
            assert_eq!((path, turn.headers["x-api-key"].as_str()), ("/v1/messages", KEY));
            assert!(turn.headers.contains_key("anthropic-version"));
            return check_anthropic(body);
        }
        assert_eq!(turn.headers["authorization"], format!("Bearer {KEY}"));
        match path {
            "/v1/chat/completions" if self.0 == Api::Chat => check_chat(body),
            "/v1/responses" if self.0 == Api::Responses => check_responses(body),
            _ => panic!("no such path: {path}"),
        }
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.len() / 2).into()
}

fn chat_events(parts: &[Say]) -> (Vec<Value>, String) {
    let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
    for (index, part) in parts.iter().enumerate() {
        match *part {
            Say::Think(text) => {
                deltas.extend(halves(text).map(|text| json!({ "reasoning_content": text })));
                deltas.push(json!({ "reasoning_details": [{ "type": "reasoning.encrypted", "data": SIGNATURE }] }));
            }
            Say::Text(text) => deltas.extend(halves(text).map(|text| json!({ "content": text }))),
            Say::Call { id, arguments } => {
                deltas.push(json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": "read" } }] }));
                let more = |text| json!({ "tool_calls": [{ "index": index, "function": { "arguments": text } }] });
                deltas.extend(halves(arguments).map(more));
            }
        }
    }
    let usage =
        json!({ "prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": { "cached_tokens": 60 } });
    let finish_reason =
        sse([json!({ "choices": [{ "finish_reason": "stop" }] }), json!({ "choices": [], "usage": usage })]);
    (
        deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] })).collect(),
        finish_reason + "data: [DONE]\n\n",
    )
}

fn responses_events(parts: &[Say]) -> (Vec<Value>, String) {
    let mut events =
        vec![json!({ "type": "response.created", "response": { "status": "in_progress", "error": null } })];
    let mut output = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let (stream, text, item) = match *part {
            Say::Think(text) => {
                let summary = json!([{ "type": "summary_text", "text": text }]);
                let item =
                    json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE });
                ("reasoning_summary_text", text, item)
            }
            Say::Text(text) => ("output_text", text, json!({ "type": "message", "content": [{ "text": text }] })),
            Say::Call { id, arguments } => {
                let item = json!({ "type": "function_call", "call_id": id, "name": "read", "arguments": arguments });
                ("function_call_arguments", arguments, item)
            }
        };
        let begun = json!({ "type": item["type"], "call_id": item["call_id"], "name": item["name"] });
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": begun }));
        let more = |text| json!({ "type": format!("response.{stream}.delta"), "output_index": index, "delta": text });
        events.extend(halves(text).map(more));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
        output.push(item);
    }
    let usage = json!({ "input_tokens": 100, "output_tokens": 10, "input_tokens_details": { "cached_tokens": 60 } });
    let response = json!({ "status": "completed", "output": output, "usage": usage });
    (events, sse([json!({ "type": "response.completed", "response": response })]))
}

fn anthropic_events(parts: &[Say]) -> (Vec<Value>, String) {
    let usage = json!({ "input_tokens": 15, "cache_creation_input_tokens": 25, "cache_read_input_tokens": 60 });
    let mut events = vec![json!({ "type": "message_start", "message": { "usage": usage } }), json!({ "type": "ping" })];
    for (index, part) in parts.iter().enumerate() {
        let (field, text, block) = match *part {
            Say::Think(text) => ("thinking", text, json!({ "type": "thinking", "thinking": "", "signature": "" })),
            Say::Text(text) => ("text", text, json!({ "type": "text", "text": "" })),
            Say::Call { id, arguments } => {
                ("partial_json", arguments, json!({ "type": "tool_use", "id": id, "name": "read", "input": {} }))
            }
        };
        let more =
            |field: &str, text| json!({ "type": "content_block_delta", "index": index, "delta": { field: text } });
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(halves(text).map(|text| more(field, text)));
        events.extend((field == "thinking").then(|| more("signature", SIGNATURE)));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let usage = json!({ "output_tokens": 10, "input_tokens": null });
    let stop = json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": usage });
    (events, sse([stop, json!({ "type": "message_stop" })]))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn only(object: &Value, allowed: &str) {
    for field in object.as_object().unwrap().keys() {
        assert!(allowed.split(' ').any(|name| name == field), "unknown field {field} in {object}");
    }
}

/// The calls that have no result yet.
#[derive(Default)]
struct Open<'a>(BTreeSet<&'a str>);

impl<'a> Open<'a> {
    fn call(&mut self, id: &'a Value) {
        assert!(!word(id).is_empty() && self.0.insert(word(id)), "a blank or repeated call id: {id}");
    }

    fn answer(&mut self, id: &Value) {
        assert!(self.0.remove(word(id)), "{id} answers no call");
    }

    fn none(&self) {
        assert!(self.0.is_empty(), "calls without results: {:?}", self.0);
    }
}

fn check_chat(body: &Value) {
    only(body, "model stream messages tools stream_options max_tokens max_completion_tokens reasoning_effort");
    assert!(list(&body["tools"]).iter().all(|tool| tool["type"] == "function" && tool["function"]["name"].is_string()));
    let mut open = Open::default();
    for (place, message) in list(&body["messages"]).iter().enumerate() {
        assert_eq!(message["role"] == "system", place == 0);
        if message["role"] == "tool" {
            open.answer(&message["tool_call_id"]);
            continue;
        }
        open.none();
        assert_ne!(message["tool_calls"], json!([]));
        assert!(
            message["content"] != "" && !(message["content"].is_null() && message["tool_calls"].is_null()),
            "empty: {message}"
        );
        for call in list(&message["tool_calls"]) {
            assert!(call["type"] == "function" && call["function"]["arguments"].is_string());
            open.call(&call["id"]);
        }
    }
    open.none();
}

fn check_responses(body: &Value) {
    only(body, "model stream instructions input tools store include max_output_tokens reasoning");
    assert_eq!(body["store"], false);
    assert!(list(&body["tools"]).iter().all(|tool| tool["type"] == "function" && tool["strict"] == false));
    let (mut open, items) = (Open::default(), list(&body["input"]));
    for (place, item) in items.iter().enumerate() {
        match word(&item["type"]) {
            "message" if item["role"] == "user" => open.none(),
            "message" => only(item, "type role content phase"),
            "function_call" => {
                assert!(word(&item["call_id"]).len() <= 64);
                open.call(&item["call_id"]);
            }
            "function_call_output" => open.answer(&item["call_id"]),
            "reasoning" => {
                assert!(item["encrypted_content"] == SIGNATURE && item["id"].is_string() && item["summary"].is_array());
                assert_ne!(items[place + 1]["role"], "user", "reasoning without its following item");
            }
            other => panic!("no such item: {other}"),
        }
    }
    open.none();
}

fn check_anthropic(body: &Value) {
    only(body, "model stream max_tokens system messages tools thinking output_config");
    assert!(body["max_tokens"].as_u64().unwrap() > body["thinking"]["budget_tokens"].as_u64().unwrap_or(0));
    assert!((1..=4).contains(&body.to_string().matches("cache_control").count()));
    assert!(list(&body["tools"]).iter().all(|tool| tool["input_schema"]["type"] == "object"));
    let (mut open, mut turn_start) = (Open::default(), None);
    for (place, message) in list(&body["messages"]).iter().enumerate() {
        assert_eq!(message["role"], ["user", "assistant"][place % 2]);
        let first = word(&message["content"][0]["type"]);
        turn_start = match place % 2 {
            1 => turn_start.or(Some(first)),
            _ => turn_start.filter(|_| first == "tool_result"),
        };
        for block in list(&message["content"]) {
            match word(&block["type"]) {
                "text" if place % 2 == 0 && !word(&block["text"]).trim().is_empty() => open.none(),
                "text" => assert!(!word(&block["text"]).trim().is_empty(), "blank text"),
                "image" => open.none(),
                "tool_use" => {
                    assert!(word(&block["id"]).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
                    assert!(block["input"].is_object());
                    open.call(&block["id"]);
                }
                "tool_result" => open.answer(&block["tool_use_id"]),
                "thinking" => {
                    only(block, "type thinking signature");
                    assert_eq!(block["signature"], SIGNATURE);
                }
                other => panic!("no such block: {other}"),
            }
        }
    }
    open.none();
    if body["thinking"]["type"] == "enabled" {
        assert!(turn_start.is_none_or(|first| first == "thinking"), "the turn does not start with thinking");
    }
}
