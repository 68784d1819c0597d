//! Finds a provider's words in what it sent, and decides what can be done about them.

use std::error::Error;

use entity::run_error::Advice;
use protocol::text::redacted;
use reqwest::header::HeaderMap;
use reqwest::{StatusCode, Url};
use serde_json::Value;

use crate::{Busy, Failure, FailureKind, Model, retry_after};

const MAX_MESSAGE_BYTES: usize = 2000;

/// Codes and phrases, in lower case, that mean the history is too long.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context length exceeded",
    "context_window_exceeded",
    "context window exceeded",
    "context window exceeds limit",
    "context size has been exceeded",
    "exceed_context_size_error",
    "exceed context limit",
    "exceeded model token limit",
    "exceeds the available context size",
    "exceeds the context window",
    "exceeds the maximum number of tokens",
    "greater than the context length",
    "input is too long",
    "longer than the maximum model length",
    "longer than the model's context length",
    "maximum context length",
    "maximum prompt length",
    "model_max_prompt_tokens_exceeded",
    "prompt exceeds max length",
    "prompt is too long",
    "prompt too long",
    "range of input length should be",
    "reduce the length of the messages",
    "request too large",
    "request_too_large",
];

/// The same for an account that cannot pay. "Quota" and "billing" alone are not here: rate limits use both words.
const UNPAID: &[&str] = &[
    "billing_error",
    "billing_hard_limit_reached",
    "billing_not_active",
    "credit balance is too low",
    "exceeded_current_quota_error",
    "insufficient balance",
    "insufficient credits",
    "insufficient_balance",
    "insufficient_quota",
    "余额不足",
];

/// The same for a reply that the provider could not use. It may call that an invalid request, but the next may be sound.
const MODELS_FAULT: &[&str] =
    &["tool_use_failed", "json_validate_failed", "output_parse_failed", "malformed_function_call"];

/// Parts of the codes that mean, inside a stream, that the same request would fail again.
const INVALID: &[&str] =
    &["invalid", "badrequest", "bad_request", "authentication", "permission", "not_found", "policy"];
/// Parts of the codes that outweigh those, since some servers give every error the type of an invalid request.
const TEMPORARY: &[&str] = &["rate_limit", "overloaded", "server_error", "timeout"];

const UNKNOWN_MODEL: &[&str] = &[
    "404",
    "not found",
    "not_found",
    "not exist",
    "invalid model",
    "not a valid model",
    "unknown model",
    "model names",
    "decommissioned",
    "retired",
];

impl Failure {
    pub(crate) fn retryable(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Retryable { retry_after: None }, message).with_advice(Advice::TryAgain)
    }

    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Permanent, message).with_advice(Advice::CheckSettings)
    }

    pub(crate) fn overflow(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Overflow, message).with_advice(Advice::MakeRoom)
    }

    /// A failure below HTTP. Its innermost cause is the one that says something.
    pub(crate) fn transport(what: &str, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
        let quote = cause.unwrap_or(&error).to_string();
        let message = format!("{what}: {quote}");
        let failure = match error.is_builder() {
            true => Self::permanent(message),
            // rustls' error is wrapped where `source` does not reach it, so only its words tell.
            false if message.contains("invalid peer certificate") => {
                Self::permanent(message).with_advice(Advice::CheckCertificate)
            }
            false => Self::retryable(message),
        };
        Self { quote: Some(quote), ..failure }
    }

    /// A request to which no response came.
    pub(crate) fn unreached(origin: &str, error: reqwest::Error) -> Self {
        match Self::transport(&format!("No reply from {origin}"), error) {
            failure if failure.kind == FailureKind::Permanent => failure,
            failure => Self { kind: FailureKind::Unreached, ..failure }.with_advice(Advice::CheckServer),
        }
    }

    /// An error inside a successful response, which is worth another attempt unless it blames the request.
    pub(crate) fn reported(body: &str) -> Self {
        let report = ProviderError::read(body);
        let message = report.after("The provider reported an error");
        let failure = report.failure(&message).unwrap_or_else(|| match report.blames_request() {
            true => Self::permanent(message),
            false => Self {
                kind: FailureKind::Retryable { retry_after: retry_after::in_words(body) },
                ..Self::retryable(message)
            },
        });
        Self { quote: Some(report.message), ..failure }
    }

    /// A response that is not a success.
    pub(crate) fn refused(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        if status.is_redirection() {
            return Self::permanent(format!("The model's URL answered {status}.")).with_advice(Advice::CorrectUrl);
        }
        let report = ProviderError::read(body);
        let message = report.after(&format!("The provider answered {}", status.as_u16()));
        let retry_after = retry_after::of_response(headers, body);
        let temporary = |kind| Self::new(kind, &message).with_advice(Advice::TryAgain);
        let failure = match (status.as_u16(), report.failure(&message)) {
            (402, _) => Self::permanent(&message).with_advice(Advice::AddCredit),
            (_, Some(failure)) => failure,
            (413, _) => Self::overflow(&message),
            (429, _) => temporary(FailureKind::Busy { cause: Busy::RateLimited, retry_after }),
            (503 | 529, _) => temporary(FailureKind::Busy { cause: Busy::Unavailable, retry_after }),
            (408 | 409 | 500.., _) => temporary(FailureKind::Retryable { retry_after }),
            (401 | 403, _) => Self::permanent(&message).with_advice(Advice::CheckKey),
            (404 | 405, _) => Self::permanent(&message).with_advice(Advice::CheckUrl),
            _ => Self::permanent(&message),
        };
        let kind = match (headers.get("x-should-retry").map(|value| value.as_bytes()), failure.kind) {
            (Some(b"true"), FailureKind::Permanent) => FailureKind::Retryable { retry_after },
            (Some(b"false"), FailureKind::Retryable { .. } | FailureKind::Busy { .. }) => FailureKind::Permanent,
            (_, kind) => kind,
        };
        Self { kind, quote: Some(report.after(&format!("HTTP {}", status.as_u16()))), ..failure }
    }

    pub(crate) fn is_about_unknown_model(&self) -> bool {
        let said = self.message.to_lowercase();
        self.kind == FailureKind::Permanent
            && said.contains("model")
            && UNKNOWN_MODEL.iter().any(|words| said.contains(words))
    }

    /// Takes out the model's secrets, which providers quote, and only then shortens, so that no half of one is left.
    pub(crate) fn redacted(mut self, model: &Model) -> Self {
        let url = Url::parse(&model.url).ok();
        let in_query = url.iter().flat_map(|url| url.query()).flat_map(|query| query.split(['&', '=']));
        let in_headers = model.headers.values().flat_map(|value| value.split_whitespace());
        // Short values are ordinary words, such as `Bearer` or a placeholder for a key.
        let likely = in_query.chain(in_headers).filter(|value| value.len() >= 12);
        let certain = model.key.as_deref().into_iter().chain(url.iter().flat_map(Url::password));
        let secrets = Vec::from_iter(certain.map(str::trim).filter(|secret| secret.len() >= 4).chain(likely));
        for text in std::iter::once(&mut self.message).chain(&mut self.quote) {
            *text = redacted(text, secrets.iter().copied());
            if text.len() > MAX_MESSAGE_BYTES {
                text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
                text.push('…');
            }
        }
        self
    }
}

/// Whether an event's `error` field holds one. Some servers send an empty one with every event.
pub(crate) fn is_error(field: &Value) -> bool {
    match field {
        Value::Object(fields) => fields.values().any(is_error),
        Value::Array(items) => !items.is_empty(),
        Value::String(text) => !text.is_empty(),
        Value::Number(number) => number.as_i64() != Some(0),
        Value::Bool(flag) => *flag,
        Value::Null => false,
    }
}

/// Whether an event of an unexpected shape reports an error.
pub(crate) fn is_report(event: &str) -> bool {
    serde_json::from_str::<Value>(event).is_ok_and(|event| is_error(&event["error"]))
}

/// What a provider said about an error.
struct ProviderError {
    message: String,
    codes: Vec<String>,
}

impl ProviderError {
    fn read(body: &str) -> Self {
        let body = body.trim_start_matches('\u{feff}').trim();
        // Some servers frame even a refusal as an event.
        let framed = body.lines().find_map(|line| line.strip_prefix("data:")).unwrap_or(body);
        let Ok(json) = serde_json::from_str::<Value>(framed) else {
            let text = between(body, "<title>", "</title>").unwrap_or(body);
            return Self { message: text.split_whitespace().collect::<Vec<_>>().join(" "), codes: Vec::new() };
        };
        let json = json.get(0).unwrap_or(&json);
        let nested = ["/error", "/response/error", "/choices/0/error", "/base_resp", "/detail"];
        let error = nested.iter().filter_map(|path| json.pointer(path)).find(|error| error.is_object()).unwrap_or(json);
        // Only the message and the codes are searched: the other fields may quote the conversation.
        let fields = ["", "/message", "/error", "/detail", "/status_msg", "/detail/0/msg", "/metadata/raw"];
        let words: Vec<_> = fields.iter().filter_map(|path| error.pointer(path)?.as_str()).collect();
        let codes = ["code", "type", "status"].iter().filter_map(|field| error.get(field));
        let message = if words.is_empty() { error.to_string() } else { words.join(": ") };
        let param = error["param"].as_str().filter(|param| !message.contains(param));
        Self {
            message: param.map(|param| format!("{message} ({param})")).unwrap_or(message),
            codes: codes.map(|code| code.as_str().map_or_else(|| code.to_string(), str::to_lowercase)).collect(),
        }
    }

    /// The failure, if the words decide it whatever the status.
    fn failure(&self, message: &str) -> Option<Failure> {
        let said = format!("{} {}", self.codes.join(" "), self.message).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        if says(UNPAID) || self.has_code(&["402"]) {
            Some(Failure::permanent(message).with_advice(Advice::AddCredit))
        } else if says(OVERFLOW) || self.has_code(&["413"]) {
            Some(Failure::overflow(message))
        } else {
            says(MODELS_FAULT).then(|| Failure::retryable(message))
        }
    }

    fn blames_request(&self) -> bool {
        let mentions = |parts: &[&str]| self.codes.iter().any(|code| parts.iter().any(|part| code.contains(part)));
        let is_temporary =
            mentions(TEMPORARY) || self.has_code(&["408", "409", "429", "500", "502", "503", "504", "529"]);
        !is_temporary && (mentions(INVALID) || self.has_code(&["400", "401", "403", "404", "422"]))
    }

    fn has_code(&self, codes: &[&str]) -> bool {
        self.codes.iter().any(|code| codes.contains(&code.as_str()))
    }

    fn after(&self, lead: &str) -> String {
        if self.message.is_empty() { format!("{lead}.") } else { format!("{lead}: {}", self.message) }
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
