//! What each of a model's switches does to a request.

use super::*;
use crate::anthropic::Anthropic;
use crate::chat::Chat;
use crate::replay::provider_id;
use crate::responses::Responses;

type Write = fn(&Model, &[Entry]) -> Value;

fn configured(switches: &Value) -> Model {
    serde_json::from_value(switches.clone()).unwrap()
}

#[test]
fn each_switch_sets_its_field() {
    let (chat, responses, anthropic) = (written::<Chat>, written::<Responses>, written::<Anthropic>);
    let renamed = json!({ "max_tokens": 5, "max_tokens_field": "max_completion_tokens" });
    let cases: &[(Write, Value, &str, Value)] = &[
        (chat, json!({}), "/stream_options/include_usage", json!(true)),
        (chat, json!({ "stream_options": false }), "/stream_options", Value::Null),
        (chat, json!({ "max_tokens": 5 }), "/max_tokens", json!(5)),
        (chat, renamed, "/max_completion_tokens", json!(5)),
        (chat, json!({ "reasoning_effort": "low" }), "/reasoning_effort", json!("low")),
        (chat, json!({ "body": { "top_k": 3 } }), "/top_k", json!(3)),
        (responses, json!({}), "/include/0", json!("reasoning.encrypted_content")),
        (responses, json!({}), "/reasoning", json!({ "summary": "auto" })),
        (responses, json!({ "echo_reasoning": false }), "/include", Value::Null),
        (responses, json!({ "max_tokens": 5 }), "/max_output_tokens", json!(5)),
        (responses, json!({ "reasoning_effort": "low" }), "/reasoning/effort", json!("low")),
        (responses, json!({ "body": { "store": true } }), "/store", json!(true)),
        (anthropic, json!({ "max_tokens": 5 }), "/max_tokens", json!(5)),
        (anthropic, json!({ "thinking_budget": 2048 }), "/thinking/budget_tokens", json!(2048)),
        (anthropic, json!({ "reasoning_effort": "low" }), "/thinking/type", json!("adaptive")),
        (anthropic, json!({ "reasoning_effort": "low" }), "/output_config/effort", json!("low")),
    ];
    for (write, switches, path, expected) in cases {
        let body = write(&configured(switches), &[user("Go.")]);
        assert_eq!(body.pointer(path).unwrap_or(&Value::Null), expected, "{switches} {path}");
    }
}

#[test]
fn reasoning_is_echoed_as_the_switch_says() {
    let in_content = json!({ "reasoning_content": "Hm." });
    let in_plain = json!({ "reasoning": "Hm." });
    for (echo, data, field, expected) in [
        (None, &in_content, "reasoning_content", [json!("Hm."), json!(" ")]),
        (Some(false), &in_content, "reasoning_content", [Value::Null, Value::Null]),
        (None, &in_plain, "reasoning", [Value::Null, Value::Null]),
        (Some(true), &in_plain, "reasoning", [json!("Hm."), Value::Null]),
    ] {
        let model = configured(&json!({ "echo_reasoning": echo }));
        let replay = Some(Replay { provider: provider_id(&model), data: data.clone() });
        let whole = Entry::Assistant { text: "So.".into(), calls: Vec::new(), replay };
        let history = [whole, user("On."), interrupted("", &[call("a", "read", "{}")])];
        let messages = &written::<Chat>(&model, &history)["messages"];
        assert_eq!([1, 3].map(|place| messages[place][field].clone()), expected, "{echo:?} {data}");
    }
}

#[test]
fn an_unknown_switch_is_refused() {
    for switches in [json!({ "max_token": 5 }), json!({ "prices": { "input": 1, "output": 1, "cache": 1 } })] {
        assert!(serde_json::from_value::<Model>(switches).unwrap_err().to_string().contains("unknown field"));
    }
}

#[test]
fn tokens_read_from_the_cache_and_written_to_it_cost_their_own_prices() {
    let prices = json!({ "input": 2, "cached_input": 0.5, "output": 8 });
    let (prompt_tokens, cached_tokens, cache_write_tokens) = (4_000_000, 2_000_000, 1_000_000);
    let usage = Usage { prompt_tokens, cached_tokens, cache_write_tokens, completion_tokens: 500_000, cost_nanos: 0 };
    assert_eq!(configured(&json!({ "prices": prices })).cost(usage), 2.0 + 1.0 + 2.0 + 4.0);
    assert_eq!(configured(&json!({ "prices": prices, "cache_write_price": 2.5 })).cost(usage), 2.0 + 1.0 + 2.5 + 4.0);
}

#[test]
fn a_request_has_its_own_effort_and_a_cache_key_where_that_is_known() {
    let request =
        Request { reasoning_effort: Some("low".into()), cache_key: Some("key".into()), ..request(&[user("Go.")]) };
    let write = |write: fn(&Model, &Request, &mut Body), url| {
        let model = configured(&json!({ "url": url, "reasoning_effort": "high" }));
        let body = String::from_utf8(Body::of(&model, &request, write).concat()).unwrap();
        assert!(body.contains("effort\":\"low") && !body.contains("high"), "{body}");
        body.contains(r#""prompt_cache_key":"key""#)
    };
    assert!(write(Responses::write, "http://gateway/v1"));
    assert!(write(Chat::write, "https://api.openai.com/v1"));
    assert!(!write(Chat::write, "http://gateway/v1"));
    assert!(!write(Anthropic::write, "http://gateway/v1"));
}
