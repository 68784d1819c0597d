//! Reads how long a provider wants to be left alone, from its headers or its words.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;

const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
/// What stands just before a wait in an error, in lower case.
const BEFORE_WAIT: &[&str] = &["try again in", "try again after", "retry in", "retry after", "retrydelay"];
/// A reset above this is a time since 1970, in seconds, and a thousand times more in milliseconds.
const EARLIEST_TIMESTAMP: f64 = 1e9;

/// The rate-limit headers come last, since most say when a limit is wholly restored, not when one call fits.
pub(crate) fn of_response(headers: &HeaderMap, body: &str) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let wait = header("retry-after-ms")
        .and_then(|millis| seconds(millis.parse::<f64>().ok()? / 1e3))
        .or_else(|| wait_until(header("retry-after")?))
        .or_else(|| in_words(body));
    let is_spent = |name: &str| header(&name.replace("reset", "remaining")).is_none_or(|left| left.parse() == Ok(0.0));
    let resets =
        headers.keys().map(|name| name.as_str()).filter(|name| name.contains("ratelimit") && name.contains("reset"));
    wait.or_else(|| resets.filter(|name| is_spent(name)).filter_map(|name| wait_until(header(name)?)).max())
}

pub(crate) fn in_words(text: &str) -> Option<Duration> {
    let text = text.to_lowercase();
    BEFORE_WAIT.iter().find_map(|phrase| span(text.split_once(phrase)?.1.trim_start_matches([' ', ':', '"', '\\'])))
}

/// From a count of seconds, a span or a time.
fn wait_until(value: &str) -> Option<Duration> {
    let now = Utc::now().timestamp_millis() as f64 / 1e3;
    if let Ok(time) = DateTime::parse_from_rfc2822(value).or_else(|_| DateTime::parse_from_rfc3339(value)) {
        return seconds(time.timestamp_millis() as f64 / 1e3 - now);
    }
    match value.parse::<f64>() {
        Ok(millis) if millis > EARLIEST_TIMESTAMP * 1e3 => seconds(millis / 1e3 - now),
        Ok(time) if time > EARLIEST_TIMESTAMP => seconds(time - now),
        Ok(count) => seconds(count),
        Err(_) => span(value),
    }
}

/// Such as `1m30.5s`, `250ms` or `20 seconds`, at the start of the text.
fn span(mut text: &str) -> Option<Duration> {
    let mut total = None;
    loop {
        let (count, rest) =
            text.split_at(text.find(|char: char| !char.is_ascii_digit() && char != '.').unwrap_or(text.len()));
        let rest = rest.trim_start();
        let (unit, rest) = rest.split_at(rest.find(|char: char| !char.is_ascii_alphabetic()).unwrap_or(rest.len()));
        let unit = match unit {
            "ms" | "millisecond" | "milliseconds" => 1e-3,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3_600.0,
            _ => return seconds(total?),
        };
        *total.get_or_insert(0.0) += count.parse::<f64>().ok()? * unit;
        text = rest.trim_start();
    }
}

fn seconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count).ok().map(|wait| wait.min(LONGEST))
}
