//! What a wire format has to provide, and the means to write its requests.

use std::borrow::Cow;

use protocol::EncodedText;
use protocol::content::{Content, Part};
use reqwest::Url;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::body::Body;
use crate::reply::ReplyBuilder;
use crate::{Failure, Model, Request};

/// A provider's wire format. A value of it is the state of reading one reply.
pub(crate) trait Format: Send + 'static {
    /// What follows the model's URL.
    const PATH: &str;
    /// One event of a stream, or the whole body from a server that does not stream.
    type Event: DeserializeOwned;

    fn new(request: &Request) -> Self;

    fn headers(_: &Url, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
    }

    fn write(model: &Model, request: &Request, body: &mut Body);

    fn read(&mut self, event: Self::Event, reply: &mut ReplyBuilder) -> Result<Flow, Failure>;

    /// Gives `reply` whatever was held back, and returns what later requests must replay.
    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<Option<Value>, Failure>;
}

/// What an event means for its stream.
pub(crate) enum Flow {
    More,
    Last,
    /// The event is the provider's report of an error.
    Error,
}

/// Content as every API takes it: a plain string, unless it has images.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum TextOrParts<'a, P> {
    Text(Cow<'a, EncodedText>),
    Parts(Vec<P>),
}

impl<'a, P: From<Part<'a>>> TextOrParts<'a, P> {
    pub fn of(content: &'a Content, request: &'a Request) -> Self {
        if content.images.is_empty() {
            return Self::Text(Cow::Borrowed(&content.text));
        }
        match <[_; 1]>::try_from(content.parts(&request.images)) {
            Ok([Part::Text(text)]) => Self::Text(text),
            Ok([image]) => Self::Parts(vec![image.into()]),
            Err(parts) => Self::Parts(parts.into_iter().map(P::from).collect()),
        }
    }
}

/// A call's id as Anthropic and Responses take it. A history may come from a provider with other habits.
pub(crate) fn portable_id(id: &str) -> Cow<'_, str> {
    let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if plain && (1..=64).contains(&id.len()) { id.into() } else { format!("call_{}", fingerprint(id)).into() }
}

pub(crate) fn fingerprint(text: &str) -> String {
    let digest = Sha256::digest(text);
    format!("{:016x}", digest[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// The text of a field in which providers also put null, nothing, or things that are not text.
pub(crate) fn text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        _ => String::new(),
    }
}

/// Takes a field out of what should be an object.
pub(crate) fn take(object: &mut Value, field: &str) -> Value {
    object.get_mut(field).map(Value::take).unwrap_or_default()
}

/// A count of tokens, if `value` is one.
pub(crate) fn count(value: &Value) -> Option<i64> {
    value.as_f64().filter(|count| *count > 0.0).map(|count| count as i64)
}
