//! How refusals are sorted and worded.

use std::time::Duration;

use chrono::Utc;
use reqwest::StatusCode;

use super::FailureKind::{Overflow, Permanent};
use super::*;

fn refused(status: u16, headers: &[(&str, &str)], body: &str) -> Failure {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    Failure::refused(StatusCode::from_u16(status).unwrap(), &headers, body)
}

#[test]
fn a_refusal_is_sorted_by_its_words_and_then_by_its_status() {
    for (status, body, kind) in [
        (400, r#"{"error":{"message":"This model's maximum context length is 8192 tokens."}}"#, Overflow),
        (400, r#"{"type":"error","error":{"message":"prompt is too long: 210000 tokens > 200000"}}"#, Overflow),
        (500, r#"{"error":{"code":500,"message":"Too big.","type":"exceed_context_size_error"}}"#, Overflow),
        (400, r#"[{"error":{"message":"The input token count exceeds the maximum number of tokens."}}]"#, Overflow),
        (400, r#"{"error":{"message":"Provider error","metadata":{"raw":"Input is too long."}}}"#, Overflow),
        (400, r#"{"error":{"message":"Bad call.","failed_generation":"maximum context length"}}"#, Permanent),
        (429, r#"{"error":{"message":"You exceeded your current quota.","type":"insufficient_quota"}}"#, Permanent),
        (
            429,
            r#"[{"error":{"message":"You exceeded your current quota, check your billing details."}}]"#,
            RATE_LIMITED,
        ),
        (429, r#"{"error":{"message":"Request too large for m on tokens per min (TPM): Limit 30000"}}"#, Overflow),
        (413, "<html>", Overflow),
        (503, "", UNAVAILABLE),
        (402, "", Permanent),
        (404, "Not found", Permanent),
        (408, "", RETRYABLE),
        (409, "", RETRYABLE),
        (502, "<html>", RETRYABLE),
    ] {
        assert_eq!(refused(status, &[], body).kind, kind, "{status} {body}");
    }
}

#[test]
fn the_providers_words_are_found_in_any_wrapping() {
    for body in [
        r#"{"error":{"message":"No way","code":null}}"#,
        r#"[{"error":{"message":"No way"}}]"#,
        r#"{"error":"No way"}"#,
        r#"{"object":"error","message":"No way"}"#,
        r#"{"detail":"No way"}"#,
        r#"{"detail":[{"msg":"No way"}]}"#,
        "data: {\"error\":{\"message\":\"No way\"}}\n\n",
        "<html><head><title>No way</title></head><body>…</body></html>",
        "\u{feff}No\r\nway\r\n",
    ] {
        assert_eq!(refused(400, &[], body).message, "The provider answered 400: No way", "{body}");
    }
}

#[test]
fn the_wait_is_read_from_any_of_the_headers() {
    let wait = |headers: &[(&str, &str)]| match refused(429, headers, "").kind {
        FailureKind::Busy { retry_after, .. } => retry_after,
        other => panic!("{other:?}"),
    };
    assert_eq!(wait(&[("retry-after-ms", "250"), ("retry-after", "9")]), Some(Duration::from_millis(250)));
    assert_eq!(wait(&[("retry-after", "1.5")]), Some(Duration::from_millis(1500)));
    let date = (Utc::now() + Duration::from_secs(3600)).format("%a, %d %b %Y %H:%M:%S GMT").to_string();
    assert!((3000..=3600).contains(&wait(&[("retry-after", &date)]).unwrap().as_secs()));
    let requests = [("x-ratelimit-reset-requests", "1m2.5s"), ("x-ratelimit-remaining-requests", "0")];
    let tokens = [("x-ratelimit-reset-tokens", "6m0s"), ("x-ratelimit-remaining-tokens", "900")];
    assert_eq!(wait(&[requests, tokens].concat()), Some(Duration::from_millis(62_500)));
    let later = Utc::now() + Duration::from_secs(3600);
    for (name, time) in [
        ("anthropic-ratelimit-requests-reset", later.to_rfc3339()),
        ("x-ratelimit-reset", later.timestamp().to_string()),
        ("x-ratelimit-reset", later.timestamp_millis().to_string()),
    ] {
        assert!((3000..=3600).contains(&wait(&[(name, &time)]).unwrap().as_secs()), "{time}");
    }
    for useless in ["soon", "-1", "NaN", "1e300", "Sun, 06 Nov 1994 08:49:37 GMT"] {
        assert_eq!(wait(&[("retry-after", useless)]), None, "{useless}");
    }
}

#[test]
fn a_message_is_short_and_holds_no_secret_from_the_key_the_headers_or_the_url() {
    let mut model = Model::new("main", Api::Chat, "https://me:secret-1@model.test/v1?key=secret-in-a-query");
    model.key = Some("secret-key".into());
    model.headers.insert("api-key".into(), "Bearer secret-in-a-header".into());
    let words = "secret-1 secret-in-a-query secret-key secret-in-a-header é ".repeat(100);
    let message = Failure::retryable(words).redacted(&model).message;
    assert!(message.len() < 2010 && !message.contains("sec"), "{message}");
    assert!(!format!("{model:?}").contains("secret"));
}

#[test]
fn the_wait_is_read_from_the_errors_words_in_a_response_or_a_stream() {
    for (body, millis) in [
        (r#"{"error":{"message":"Please try again in 3.2s. Visit our page."}}"#, Some(3_200)),
        (r#"{"error":{"message":"Please try again in 250ms."}}"#, Some(250)),
        (r#"{"error":{"message":"Try again in 1m4s"}}"#, Some(64_000)),
        (r#"{"error":{"message":"Please retry after 20 seconds."}}"#, Some(20_000)),
        (r#"[{"error":{"message":"Slow down.","details":[{"retryDelay": "37s"}]}}]"#, Some(37_000)),
        (r#"{"error":{"message":"Try again in a while, or in 5 days."}}"#, None),
    ] {
        let retry_after = millis.map(Duration::from_millis);
        assert_eq!(refused(429, &[], body).kind, FailureKind::Busy { cause: Busy::RateLimited, retry_after }, "{body}");
        assert_eq!(Failure::reported(body).kind, FailureKind::Retryable { retry_after }, "{body}");
    }
}

#[test]
fn the_provider_has_the_last_word_on_whether_to_retry() {
    for (status, retry, kind) in
        [(400, "true", RETRYABLE), (500, "false", Permanent), (429, "false", Permanent), (413, "false", Overflow)]
    {
        assert_eq!(refused(status, &[("x-should-retry", retry)], "").kind, kind, "{status}");
    }
}

#[test]
fn every_refusal_says_what_to_do_next() {
    for (status, words) in [
        (301, "correct the URL"),
        (400, "doctor"),
        (401, "key"),
        (402, "credit"),
        (404, "URL"),
        (413, "new session"),
        (429, "try again"),
        (500, "try again"),
    ] {
        assert!(refused(status, &[], "No.").to_string().contains(words), "{status}");
    }
}
