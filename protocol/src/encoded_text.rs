//! Text as a model's request carries it, so that a history is encoded once and held once.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// A JSON string. It serializes as its own bytes, and a clone shares them.
#[derive(Clone)]
pub struct EncodedText {
    json: Arc<RawValue>,
    len: usize,
    is_blank: bool,
}

impl EncodedText {
    pub fn decode(&self) -> String {
        serde_json::from_str(self.json.get()).expect("it was made from a string")
    }

    /// With its quotes.
    pub fn json(&self) -> &str {
        self.json.get()
    }

    /// The same bytes as `json`, not a copy.
    pub fn share(&self) -> Bytes {
        struct Owner(Arc<RawValue>);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                self.0.get().as_bytes()
            }
        }
        Bytes::from_owner(Owner(self.json.clone()))
    }

    /// In bytes of the decoded text.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether it has nothing but white space.
    pub fn is_blank(&self) -> bool {
        self.is_blank
    }

    /// The text with `more` after it.
    pub fn followed_by(&self, more: &str) -> Cow<'_, Self> {
        if more.is_empty() { Cow::Borrowed(self) } else { Cow::Owned((self.decode() + more).into()) }
    }
}

impl<T: AsRef<str>> From<T> for EncodedText {
    fn from(text: T) -> Self {
        let text = text.as_ref();
        let json = to_raw_value(text).expect("a string serializes").into();
        Self { json, len: text.len(), is_blank: text.trim().is_empty() }
    }
}

impl Default for EncodedText {
    fn default() -> Self {
        "".into()
    }
}

impl PartialEq for EncodedText {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl fmt::Debug for EncodedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.json())
    }
}

impl Serialize for EncodedText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}
