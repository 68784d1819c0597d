//! Finds a provider's words in what it sent, and decides what can be done about them.

use std::error::Error;
use std::time::Duration;

use chrono::{DateTime, Utc};
use protocol::text::redacted;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use crate::{Failure, FailureKind, Model};

const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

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

impl Failure {
    pub(crate) fn retryable(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Retryable { retry_after: None }, message: message.into() }
    }

    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Permanent, message: message.into() }
    }

    /// A failure below HTTP. Its innermost cause is the one that says something.
    pub(crate) fn transport(what: &str, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
        let message = format!("{what}: {}", cause.unwrap_or(&error));
        if error.is_builder() { Self::permanent(message) } else { Self::retryable(message) }
    }

    /// An error inside a successful response. Its code says little there, so it is worth another attempt.
    pub(crate) fn reported(body: &str) -> Self {
        let report = ProviderError::read(body);
        let kind = report.kind().unwrap_or(FailureKind::Retryable { retry_after: None });
        Self { kind, message: report.after("The provider reported an error") }
    }

    /// A response that is not a success.
    pub(crate) fn refused(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        if status.is_redirection() {
            return Self::permanent(format!(
                "The model's URL answered {status}. Redirects are not followed: correct the URL."
            ));
        }
        let report = ProviderError::read(body);
        let kind = match (status.as_u16(), report.kind()) {
            (402, _) => FailureKind::Permanent,
            (_, Some(kind)) => kind,
            (408 | 409 | 429 | 500.., _) => FailureKind::Retryable { retry_after: retry_after(headers) },
            _ => FailureKind::Permanent,
        };
        Self { kind, message: report.after(&format!("The provider answered {}", status.as_u16())) }
    }

    /// Takes out the model's secrets, which providers quote, and only then shortens, so that no half of one is left.
    pub(crate) fn redacted(mut self, model: &Model) -> Self {
        let url = Url::parse(&model.url).ok();
        let in_query = url.iter().flat_map(|url| url.query()).flat_map(|query| query.split(['&', '=']));
        let in_headers = model.headers.values().flat_map(|value| value.split_whitespace());
        // Short values are ordinary words, such as `Bearer` or a placeholder for a key.
        let likely = in_query.chain(in_headers).filter(|value| value.len() >= 12);
        let certain = model.key.as_deref().into_iter().chain(url.iter().flat_map(Url::password));
        self.message = redacted(&self.message, certain.map(str::trim).filter(|secret| secret.len() >= 4).chain(likely));
        if self.message.len() > MAX_MESSAGE_BYTES {
            self.message.truncate(self.message.floor_char_boundary(MAX_MESSAGE_BYTES));
            self.message.push('…');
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
        let codes = ["code", "type"].iter().filter_map(|field| error.get(field));
        Self {
            message: if words.is_empty() { error.to_string() } else { words.join(": ") },
            codes: codes.map(|code| code.as_str().map_or_else(|| code.to_string(), Into::into)).collect(),
        }
    }

    fn kind(&self) -> Option<FailureKind> {
        let said = format!("{} {}", self.codes.join(" "), self.message).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        if says(UNPAID) || self.codes.iter().any(|code| code == "402") {
            return Some(FailureKind::Permanent);
        }
        says(OVERFLOW).then_some(FailureKind::Overflow)
    }

    fn after(&self, lead: &str) -> String {
        if self.message.is_empty() { format!("{lead}.") } else { format!("{lead}: {}", self.message) }
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let span = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
    let until =
        || (DateTime::parse_from_rfc2822(header(RETRY_AFTER.as_str())?).ok()?.to_utc() - Utc::now()).to_std().ok();
    let wait = span("retry-after-ms", 0.001).or_else(|| span(RETRY_AFTER.as_str(), 1.0)).or_else(until)?;
    Some(wait.min(MAX_RETRY_AFTER))
}
