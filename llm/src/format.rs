//! What a wire format has to provide, and the means to write its requests.

use std::borrow::Cow;

use protocol::content::{Content, Part};
use reqwest::Url;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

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

/// A request's JSON object, written field by field from borrowed data.
pub(crate) struct Body<'a> {
    bytes: Vec<u8>,
    configured: &'a Map<String, Value>,
}

impl<'a> Body<'a> {
    pub fn of<F: Format>(model: &'a Model, request: &Request) -> Vec<u8> {
        let mut body = Self { bytes: Vec::with_capacity(16 << 10), configured: &model.body };
        body.field("model", &model.model_id);
        body.field("stream", true);
        F::write(model, request, &mut body);
        for (name, value) in model.body.iter().filter(|(_, value)| !value.is_null()) {
            body.append(name, value);
        }
        body.bytes.push(b'}');
        body.bytes.shrink_to_fit();
        body.bytes
    }

    /// Writes a field, unless the configuration has its own.
    pub fn field(&mut self, name: &str, value: impl Serialize) {
        if !self.configured.contains_key(name) {
            self.append(name, value);
        }
    }

    /// Writes a list, unless it is empty: providers refuse `tools: []`.
    pub fn list<T: Serialize>(&mut self, name: &str, items: impl Iterator<Item = T>) {
        let items: Vec<T> = items.collect();
        if !items.is_empty() {
            self.field(name, items);
        }
    }

    fn append(&mut self, name: &str, value: impl Serialize) {
        self.bytes.push(if self.bytes.is_empty() { b'{' } else { b',' });
        serde_json::to_writer(&mut self.bytes, name).expect("a string serializes");
        self.bytes.push(b':');
        serde_json::to_writer(&mut self.bytes, &value).expect("a request has only string keys");
    }
}

/// Content as every API takes it: a plain string, unless it has images.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum TextOrParts<'a, P> {
    Text(Cow<'a, str>),
    Parts(Vec<P>),
}

impl<'a, P: From<Part<'a>>> TextOrParts<'a, P> {
    pub fn of(content: &'a Content, request: &'a Request) -> Self {
        if content.images.is_empty() {
            return Self::Text(content.text.as_str().into());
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
