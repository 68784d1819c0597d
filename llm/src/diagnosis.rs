//! Finds out which part of a request a provider has refused, so that the next request can do without it.

use std::sync::Arc;

use protocol::ToolSpec;

use crate::learned::RequestLimits;
use crate::replay::ReplayFilter;
use crate::{Api, Entry, Failure, FailureKind, Model, Request, RequestPart, anthropic};

/// What stands just before the context window in an overflow error, in lower case. The first that is found counts.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is",
    "maximum context length of",
    "maximum prompt length is",
    "maximum model length",
    "context size (",
    "context length (",
    "context length of only",
    "tokens allowed",
    "token limit",
    "range of input length should be [1,",
    "(tpm): limit",
    " > ",
];
/// What stands just before the place of a tool in the request.
const BEFORE_TOOL_INDEX: &[&str] = &["function_declarations[", "tools[", "tools.", "tools/"];
const ROLE_ORDER: &[&str] = &["after role 'tool'", "invalid_request_message_order", "roles must alternate"];
const IMAGES: &[&str] = &["image", "multimodal", "multi-modal", "support vision", "content must be a string"];
const REASONING: &[&str] = &["signature", "thinking", "reasoning", "encrypted"];
const SCHEMA: &[&str] = &["schema", "parameters", "function_declarations"];
/// A smaller number in an error is no limit of a real model's.
const FEWEST_TOKENS: u64 = 256;

/// What has to be remembered of a request to understand its refusal.
pub(crate) struct Sent {
    limits: RequestLimits,
    tools: Arc<[Arc<ToolSpec>]>,
    has_images: bool,
    has_reasoning: bool,
}

impl Sent {
    pub fn of(model: &Model, request: &Request) -> Self {
        let mut replays = request.history.iter().filter_map(|entry| match &**entry {
            Entry::Assistant { replay: replay @ Some(_), .. } => Some(replay),
            _ => None,
        });
        let has_reasoning = replays.next_back().is_some_and(|last| {
            let echo = ReplayFilter::to(model);
            replays.chain([last]).any(|replay| !echo.of(replay).is_null())
        });
        let (limits, has_images) = (model.learned.get().limits, !request.images.is_empty());
        Self { limits, tools: request.tools.clone(), has_images, has_reasoning }
    }

    pub fn diagnose(&self, model: &Model, failure: Failure) -> Failure {
        let said = failure.message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
        let kind = match failure.kind {
            FailureKind::Overflow => {
                let window = number_after(&said, BEFORE_WINDOW).filter(|tokens| *tokens >= FEWEST_TOKENS);
                model.learned.update(|facts| facts.reported_window = window.or(facts.reported_window));
                FailureKind::Overflow
            }
            // Local servers answer 500 to what their model's template refuses, so the status says little.
            FailureKind::Permanent | FailureKind::Retryable { .. } if self.adjust(model, &said) => {
                FailureKind::Adjusted
            }
            FailureKind::Permanent if let Some(index) = self.blamed_tool(&said).filter(|_| says(SCHEMA)) => {
                FailureKind::Refused(RequestPart::Tool(index))
            }
            FailureKind::Permanent | FailureKind::Retryable { .. } if self.has_images && says(IMAGES) => {
                FailureKind::Refused(RequestPart::Images)
            }
            FailureKind::Permanent if self.has_reasoning && says(REASONING) && !said.contains("effort") => {
                FailureKind::Refused(RequestPart::Reasoning)
            }
            kind => kind,
        };
        Failure { kind, ..failure }
    }

    /// Learns what the error teaches. True if the same request would now be written otherwise.
    fn adjust(&self, model: &Model, said: &str) -> bool {
        let mut limits = self.limits;
        match model.api {
            Api::Chat => {
                limits.wants_alternating_roles |= ROLE_ORDER.iter().any(|phrase| said.contains(phrase));
                if said.contains("reasoning_content") {
                    limits.wants_reasoning_content = Some(said.contains("passed back") || said.contains("missing"));
                }
            }
            Api::Responses => {
                let is_unsupported = said.contains("reasoning") && said.contains("unsupported parameter");
                limits.refuses_reasoning_summaries |= said.contains("reasoning.summary")
                    || said.contains("reasoning summaries")
                    || (is_unsupported && model.reasoning_effort.is_none());
                limits.refuses_encrypted_reasoning |= said.contains("encrypted content is not supported");
            }
            Api::Anthropic if model.max_tokens.is_none() => {
                let sent = anthropic::max_tokens(model, self.limits);
                let numbers = said.split_once("max_tokens").into_iter().flat_map(|(_, rest)| numbers(rest));
                let below = numbers.filter(|tokens| (FEWEST_TOKENS..u64::from(sent)).contains(tokens)).max();
                limits.max_tokens = below.map(|tokens| tokens as u32).or(limits.max_tokens);
            }
            Api::Anthropic | Api::Demo => {}
        }
        if limits != self.limits {
            model.learned.update(|facts| facts.limits = limits);
        }
        limits != self.limits
    }

    /// By its name where the error has one, since a gateway may have numbered the tools otherwise.
    fn blamed_tool(&self, said: &str) -> Option<usize> {
        let words: Vec<_> = said.split(|char: char| !char.is_alphanumeric() && !matches!(char, '_' | '-')).collect();
        let named = self.tools.iter().rposition(|tool| words.iter().any(|word| word.eq_ignore_ascii_case(&tool.name)));
        named.or_else(|| {
            number_after(said, BEFORE_TOOL_INDEX).map(|index| index as usize).filter(|index| *index < self.tools.len())
        })
    }
}

/// The number that directly follows one of the phrases.
fn number_after(text: &str, phrases: &[&str]) -> Option<u64> {
    let mut rests = phrases
        .iter()
        .flat_map(|phrase| text.match_indices(phrase))
        .map(|(start, phrase)| &text[start + phrase.len()..]);
    rests.find_map(|rest| {
        let rest = rest.trim_start_matches([' ', ':', '(']);
        numbers(rest).next().filter(|_| rest.starts_with(|char: char| char.is_ascii_digit()))
    })
}

/// They may have commas between their thousands.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    text.split(|char: char| !char.is_ascii_digit() && char != ',')
        .filter_map(|digits| digits.replace(',', "").parse().ok())
}
