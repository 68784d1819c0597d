//! What is learned from a refusal, and which part of the request it is put down to.

use super::*;
use crate::RequestPart::{Images, Reasoning, Tool};
use crate::anthropic::Anthropic;
use crate::chat::Chat;
use crate::diagnosis::Sent;
use crate::replay::provider_id;
use crate::responses::Responses;

fn diagnose(model: &Model, history: &[Entry], error: Value) -> FailureKind {
    let failure =
        Failure::refused(400.try_into().unwrap(), &Default::default(), &json!({ "error": error }).to_string());
    Sent::of(model, &request(history)).diagnose(model, failure).kind
}

#[test]
fn a_refusal_is_put_down_only_to_a_part_that_was_sent() {
    let model = model();
    let replay = Some(Replay { provider: provider_id(&model), data: json!({ "reasoning_details": [] }) });
    let rich =
        [Entry::User(with_image("See.", "loaded")), Entry::Assistant { text: "So.".into(), calls: Vec::new(), replay }];
    for (words, part) in [
        ("messages.1.content.0: Invalid `signature` in `thinking` block. The tools differ.", Reasoning),
        ("The encrypted content for item rs_1 could not be verified.", Reasoning),
        ("messages[1]: unknown variant `image_url`, expected `text`", Images),
        ("m is not a multimodal model", Images),
    ] {
        assert_eq!(diagnose(&model, &rich, words.into()), FailureKind::Refused(part), "{words}");
        assert_eq!(diagnose(&model, &[user("Go.")], words.into()), FailureKind::Permanent, "{words}");
    }
}

#[test]
fn a_tool_with_a_bad_schema_is_found_by_its_name_or_its_place() {
    for (error, kind) in [
        (json!("Invalid schema for function 'list': array schema missing items"), Some(1)),
        (json!("tools.1.custom.input_schema: JSON schema is invalid."), Some(1)),
        (json!("tools[0].function_declarations[1].parameters.properties[x].items: missing field"), Some(1)),
        (json!({ "message": "Unsupported keyword.", "param": "tools[0].function.parameters" }), Some(0)),
        (json!("tools.7.input_schema: no"), None),
        (json!("Could not read the request."), None),
    ] {
        let kind = kind.map_or(FailureKind::Permanent, |index| FailureKind::Refused(Tool(index)));
        assert_eq!(diagnose(&model(), &[user("Go.")], error.clone()), kind, "{error}");
    }
}

#[test]
fn an_overflow_error_gives_the_context_window() {
    for (words, window) in [
        ("This model's maximum context length is 32768 tokens. However, you requested 150000 tokens.", Some(32_768)),
        ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
        ("request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it", Some(4_096)),
        ("The input token count (2000000) exceeds the maximum number of tokens allowed (1,048,576).", Some(1_048_576)),
        ("Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000.", Some(30_000)),
        ("Your input exceeds the context window of this model.", None),
    ] {
        let model = model();
        assert_eq!(diagnose(&model, &[user("Go.")], words.into()), FailureKind::Overflow, "{words}");
        assert_eq!(model.known_context_window(), window, "{words}");
    }
}

#[test]
fn a_limit_that_a_refusal_names_is_kept_from_then_on_and_is_no_reason_to_retry_twice() {
    let history = [user("Go."), interrupted("", &[call("a", "read", "{}")]), result("a", "Stopped."), user("Turn.")];
    for (api, words, path, expected) in [
        (Api::Anthropic, "max_tokens: 32000 > 8192, which is the maximum for m-20240307", "/max_tokens", json!(8192)),
        (Api::Chat, "Unexpected role 'user' after role 'tool'", "/messages/4/role", json!("assistant")),
        (
            Api::Chat,
            "The `reasoning_content` in the thinking mode must be passed back.",
            "/messages/2/reasoning_content",
            json!(" "),
        ),
        (
            Api::Responses,
            "Your organization must be verified to generate reasoning summaries.",
            "/reasoning",
            Value::Null,
        ),
        (Api::Responses, "Encrypted content is not supported with this model.", "/include", Value::Null),
    ] {
        let model = Model::new("main", api, "http://model.test/v1");
        let field = || {
            let body = match api {
                Api::Anthropic => written::<Anthropic>(&model, &history),
                Api::Responses => written::<Responses>(&model, &history),
                _ => written::<Chat>(&model, &history),
            };
            body.pointer(path).cloned().unwrap_or_default()
        };
        assert_ne!(field(), expected, "{words}");
        assert_eq!(diagnose(&model, &history, words.into()), FailureKind::Adjusted, "{words}");
        assert_eq!(field(), expected, "{words}");
        assert_eq!(diagnose(&model, &history, words.into()), FailureKind::Permanent, "{words}");
    }
}
