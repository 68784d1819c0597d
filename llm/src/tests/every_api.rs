//! What each adapter does alike, through the actor and over HTTP, against a mock that is as strict as its vendor.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;

use super::mock::{KEY, Mock, collect_reply};
use super::vendors::{SIGNATURE, Say};
use super::*;

const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Anthropic];
const OK: &str = "200 OK";
const READ_A: Say = Say::Call { id: "a", arguments: r#"{"path":"a.txt"}"# };
const READ_B: Say = Say::Call { id: "b", arguments: r#"{"path":"b.txt"}"# };

async fn reply(mock: &mut Mock, parts: &[Say]) -> Result<WholeReply, Failure> {
    let body = mock.vendor.stream(parts);
    mock.answer(&[user("Go.")], OK, &body).await
}

#[tokio::test]
async fn a_reply_brings_its_thinking_text_calls_and_usage() {
    for api in APIS {
        let parts = [Say::Think("Two files."), Say::Text("Opening them."), READ_A, READ_B];
        let reply = reply(&mut Mock::start(api).await, &parts).await.unwrap();
        assert_eq!((&*reply.thinking, &*reply.text), ("Two files.", "Opening them."), "{api:?}");
        assert_eq!(reply.calls, [call("a", "read", r#"{"path":"a.txt"}"#), call("b", "read", r#"{"path":"b.txt"}"#)]);
        assert_eq!(
            reply.usage,
            Usage {
                prompt_tokens: 100,
                completion_tokens: 10,
                cached_tokens: 60,
                cache_write_tokens: if api == Api::Anthropic { 25 } else { 0 },
                cost_nanos: 0
            },
            "{api:?}"
        );
    }
}

#[tokio::test]
async fn text_arrives_while_the_reply_is_open_and_dropping_the_stream_hangs_up() {
    for api in APIS {
        let mut mock = Mock::start(api).await;
        let (mut turn, mut chunks) = mock.ask(&[user("Go.")]).await;
        turn.begin(OK).await;
        turn.send(": waiting\n\n").await;
        assert!(matches!(chunks.next().await, Some(Ok(Chunk::Alive(1..)))));
        turn.send(&mock.vendor.stream_without_ending(&[Say::Text("H")])).await;
        assert_eq!(chunks.next().await, Some(Ok(Chunk::Text("H".into()))));
        drop(chunks);
        assert!(turn.hung_up().await);
    }
}

#[tokio::test]
async fn a_reply_is_done_before_its_body_ends_and_its_connection_is_used_again() {
    for api in APIS {
        let (mut mock, mut ports) = (Mock::start(api).await, BTreeSet::new());
        for _ in 0..10 {
            let (mut turn, chunks) = mock.ask(&[user("Go.")]).await;
            ports.insert(turn.port);
            turn.begin(OK).await;
            turn.send(&mock.vendor.stream(&[Say::Text("Done.")])).await;
            assert_eq!(collect_reply(chunks).await.unwrap().text, "Done.");
            turn.end().await;
        }
        // A request may start before the previous body's end has been read.
        assert!(ports.len() <= 5, "{api:?} made {} connections", ports.len());
    }
}

#[tokio::test]
async fn a_server_that_falls_silent_after_its_finish_reason_has_still_answered() {
    let mut mock = Mock::start(Api::Chat).await;
    let (mut turn, mut chunks) = mock.ask(&[user("Go.")]).await;
    turn.begin(OK).await;
    turn.send(&sse([json!({ "choices": [{ "delta": { "content": "Hi" }, "finish_reason": "stop" }] })])).await;
    assert_eq!(chunks.next().await, Some(Ok(Chunk::Text("Hi".into()))));
    tokio::time::pause();
    assert!(matches!(chunks.next().await, Some(Ok(Chunk::Done { .. }))));
}

#[tokio::test]
async fn reasoning_goes_back_to_its_maker_and_to_no_other() {
    for api in APIS {
        let mut provider_id = Mock::start(api).await;
        let reply = reply(&mut provider_id, &[Say::Think("Private."), Say::Text("Opening."), READ_A]).await.unwrap();
        let history = [user("Go."), reply.entry(), result("a", "inside")];
        let body = provider_id.ask(&history).await.0.body.to_string();
        assert!(body.contains(SIGNATURE) && body.contains("Private."), "{body}");
        for other in APIS {
            let body = Mock::start(other).await.ask(&history).await.0.body.to_string();
            assert!(body.contains("Opening.") && !body.contains(SIGNATURE) && !body.contains("Private."), "{body}");
        }
    }
}

#[tokio::test]
async fn every_history_that_a_correction_leaves_is_accepted() {
    for api in APIS {
        let mut mock = Mock::with(api, |model| model.thinking_budget = Some(40_000)).await;
        let whole = reply(&mut mock, &[Say::Think("Hm."), Say::Text("\n\n"), READ_A, READ_B]).await.unwrap().entry();
        let stopped = |id| result(id, "Interrupted.");
        let foreign = ["functions.read:0", "functions.read.0", &"x".repeat(200)];
        let cases = [
            ("in mid-thinking", vec![]),
            ("in mid-sentence", vec![interrupted("The answer is ", &[])]),
            ("after white space", vec![interrupted("\n", &[])]),
            ("in mid-call", vec![interrupted("", &[call("a", "read", "{}")]), stopped("a")]),
            ("while tools ran", vec![whole, result("a", " "), stopped("b")]),
            (
                "with another provider's ids",
                [interrupted("", &foreign.map(|id| call(id, "read", "{}")))]
                    .into_iter()
                    .chain(foreign.map(stopped))
                    .collect(),
            ),
        ];
        for (case, left) in cases {
            let history = [vec![user("Go.")], left, vec![user("You were interrupted."), user("Do this instead.")]];
            let body = mock.ask(&history.concat()).await.0.body.to_string();
            assert!(body.contains("Do this instead."), "{api:?} {case}");
        }
    }
}

#[tokio::test]
async fn arguments_may_be_empty_or_malformed_but_not_cut_off() {
    for api in APIS {
        let mut mock = Mock::start(api).await;
        let cases = [("", Ok("{}")), ("{path: a}", Ok("{path: a}")), (r#"{"path":"a.t"#, Err(RETRYABLE))];
        for (arguments, expected) in cases {
            let reply = reply(&mut mock, &[Say::Call { id: "a", arguments }]).await;
            let got = reply.as_ref().map(|reply| &*reply.calls[0].arguments).map_err(|failure| failure.kind);
            assert_eq!(got, expected, "{api:?}");
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_or_drops_early_is_a_passing_failure() {
    for api in APIS {
        let mut mock = Mock::start(api).await;
        let begun = mock.vendor.stream_without_ending(&[Say::Text("The answer"), READ_A]);
        assert_eq!(mock.answer(&[user("Go.")], OK, &begun).await.unwrap_err().kind, RETRYABLE);
        let (mut turn, chunks) = mock.ask(&[user("Go.")]).await;
        turn.begin(OK).await;
        turn.send(&begun).await;
        drop(turn);
        assert_eq!(collect_reply(chunks).await.unwrap_err().kind, RETRYABLE);
    }
}

#[tokio::test]
async fn an_error_is_sorted_in_a_response_or_a_stream_and_quoted_without_the_key() {
    let wait = FailureKind::Busy { cause: Busy::RateLimited, retry_after: Some(Duration::from_secs(2)) };
    let cases = [
        ("429 Slow\r\nretry-after: 2", "rate_limit_error", wait, RETRYABLE),
        ("529 Busy", "overloaded_error", UNAVAILABLE, RETRYABLE),
        ("401 No", "authentication_error", FailureKind::Permanent, FailureKind::Permanent),
        ("400 Bad", "invalid_request_error", FailureKind::Permanent, FailureKind::Permanent),
        ("400 Bad", "tool_use_failed", RETRYABLE, RETRYABLE),
        ("429 Slow", "insufficient_quota", FailureKind::Permanent, FailureKind::Permanent),
        ("400 Bad", "context_length_exceeded", FailureKind::Overflow, FailureKind::Overflow),
    ];
    for api in APIS {
        let mut mock = Mock::start(api).await;
        let words = format!("Not with {KEY}.");
        for (head, code, in_response, in_stream) in cases {
            let plain = mock.vendor.error(code, &words).to_string();
            let stream = mock.vendor.stream_without_ending(&[Say::Text("So")]) + &mock.vendor.error_event(code, &words);
            for (head, body, kind) in [(head, &plain, in_response), (OK, &plain, in_stream), (OK, &stream, in_stream)] {
                let failure = mock.answer(&[user("Go.")], head, body).await.unwrap_err();
                assert_eq!(failure.kind, kind, "{api:?} {head} {body}");
                assert!(failure.message.ends_with(": Not with [hidden]."), "{failure:?}");
                assert!(failure.quote.is_some_and(|quote| quote.ends_with("Not with [hidden].")), "{api:?} {head}");
            }
        }
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let mut mock = Mock::start(Api::Anthropic).await;
    let failure = mock.answer(&[user("Go.")], "307 Moved\r\nlocation: /elsewhere", "").await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Permanent);
    assert!(failure.message.contains("307"), "{failure:?}");
}

#[tokio::test]
async fn a_url_may_have_a_closing_slash_the_whole_path_or_a_query() {
    let cases = [
        (Api::Chat, "/v1/", "/v1/chat/completions"),
        (Api::Chat, "/v1/chat/completions", "/v1/chat/completions"),
        (Api::Responses, "/v1?api-version=1", "/v1/responses?api-version=1"),
        (Api::Anthropic, "", "/v1/messages"),
    ];
    for (api, given, path) in cases {
        let mut mock = Mock::with(api, |model| {
            model.url = model.url.replace("/v1", given);
            model.key = Some(format!("{KEY}\r\n"));
            model.headers.insert("X-Title".into(), "Midcourse".into());
        })
        .await;
        let (turn, _) = mock.ask(&[user("Go.")]).await;
        assert_eq!((&*turn.path, &*turn.headers["x-title"]), (path, "Midcourse"));
    }
}

#[tokio::test]
async fn a_model_that_cannot_be_called_is_a_final_failure_that_says_why() {
    type Configure = fn(&mut Model);
    let cases: [(Configure, &str); 2] = [
        (|model| model.url = "localhost/v1".into(), "not an HTTP URL"),
        (|model| model.key = Some("two\nlines".into()), "forbidden character"),
    ];
    for (configure, why) in cases {
        let mut mock = Mock::with(Api::Chat, configure).await;
        let chunks = mock.llm.complete(mock.model.clone(), &request(&[user("Go.")]));
        let failure = collect_reply(chunks).await.unwrap_err();
        assert!(failure.kind == FailureKind::Permanent && failure.message.contains(why), "{failure:?}");
    }
}

#[tokio::test]
async fn images_follow_their_text_and_one_that_is_not_loaded_becomes_a_note() {
    let result = |id: &str, image| {
        Entry::Tool(ToolResult { call_id: id.into(), content: with_image("Read.", image), is_error: false })
    };
    let calls = [call("a", "read", "{}"), call("b", "read", "{}")];
    let history =
        [Entry::User(with_image("", "loaded")), interrupted("", &calls), result("a", "loaded"), result("b", "gone")];
    let url = "data:image/png;base64,UE5H";
    for (api, expected, paths) in [
        (
            Api::Chat,
            url,
            ["/messages/1/content/0/image_url/url", "/messages/5/content/1/image_url/url", "/messages/4/content"],
        ),
        (Api::Responses, url, ["/input/0/content/0/image_url", "/input/3/output/1/image_url", "/input/4/output"]),
        (
            Api::Anthropic,
            "UE5H",
            [
                "/messages/0/content/0/source/data",
                "/messages/2/content/0/content/1/source/data",
                "/messages/2/content/1/content",
            ],
        ),
    ] {
        let body = Mock::start(api).await.ask(&history).await.0.body;
        let [from_user, from_tool, note] =
            paths.map(|path| body.pointer(path).and_then(Value::as_str).unwrap_or_default());
        assert_eq!([from_user, from_tool], [expected; 2], "{body}");
        assert!(note.starts_with("Read.\n[An image of 8×6"), "{body}");
    }
}

#[tokio::test]
async fn the_tokens_of_a_reply_that_fails_are_reported_before_the_failure() {
    for api in APIS {
        let mut mock = Mock::start(api).await;
        let (mut turn, chunks) = mock.ask(&[user("Go.")]).await;
        turn.begin(OK).await;
        turn.send(&mock.vendor.stream(&[Say::Call { id: "a", arguments: "{\"path" }])).await;
        let chunks: Vec<_> = chunks.collect().await;
        assert!(matches!(chunks[..], [.., Ok(Chunk::Usage(usage)), Err(_)] if usage.total() == 110), "{chunks:?}");
    }
}

#[tokio::test]
async fn a_refusal_or_a_filter_is_a_whole_reply_that_says_so() {
    use FinishReason::{ContentFilter, Refusal};
    let filtered = r#""status":"incomplete","incomplete_details":{"reason":"content_filter"}"#;
    let cut_call = Say::Call { id: "a", arguments: "{\"path" };
    for (api, normal, abnormal, expected) in [
        (Api::Chat, "\"stop\"", "\"content_filter\"", ContentFilter),
        (Api::Chat, "\"content\"", "\"refusal\"", Refusal),
        (Api::Responses, r#""status":"completed""#, filtered, ContentFilter),
        (Api::Responses, "output_text", "refusal", Refusal),
        (Api::Anthropic, "end_turn", "refusal", Refusal),
    ] {
        let mut mock = Mock::start(api).await;
        let body = mock.vendor.stream(&[Say::Text("No."), cut_call]).replace(normal, abnormal);
        let reply = mock.answer(&[user("Go.")], OK, &body).await.unwrap();
        assert_eq!((&*reply.text, reply.finish_reason), ("No.", Some(expected)), "{api:?}");
    }
}

#[tokio::test]
async fn the_providers_list_gives_the_context_window_and_the_choices_for_an_unknown_model() {
    for api in APIS {
        let mut mock = Mock::start(api).await;
        let listed = crate::list_models(&mock.model).await.unwrap();
        assert_eq!(listed.iter().map(|each| each.context_window).collect::<Vec<_>>(), [None, Some(9_000)]);
        let error = mock.vendor.error("not_found_error", "model: main").to_string();
        let failure = mock.answer(&[user("Go.")], "404 No", &error).await.unwrap_err().to_string();
        assert!(failure.contains("model: main. Its models are main-2, other. Set MIDCOURSE_MODEL"), "{failure}");

        let mut mock = Mock::with(api, |model| model.model_id = "main-2".into()).await;
        _ = mock.ask(&[user("Go.")]).await;
        while mock.model.known_context_window() != Some(9_000) {
            tokio::task::yield_now().await;
        }
    }
}

#[tokio::test]
async fn a_reply_that_is_interrupted_in_its_reasoning_goes_back_with_the_field() {
    let mut mock = Mock::start(Api::Chat).await;
    let (mut turn, mut chunks) = mock.ask(&[user("Go.")]).await;
    turn.begin(OK).await;
    turn.send(&mock.vendor.stream_without_ending(&[Say::Think("Hm.")])).await;
    chunks.next().await;
    let body = mock.ask(&[user("Go."), interrupted("So", &[]), user("Turn.")]).await.0.body;
    assert_eq!(body["messages"][2]["reasoning_content"], " ");
}
