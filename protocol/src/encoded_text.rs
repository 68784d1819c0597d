//! Text as a model's request carries it, so that a history is encoded once and held once.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::{Serialize, Serializer};

/// A JSON string, whose clones share its bytes. It serializes as those bytes, which a request's body takes as they are.
#[derive(Clone, PartialEq)]
pub struct EncodedText {
    json: Bytes,
    len: usize,
    is_blank: bool,
}

impl EncodedText {
    pub fn decode(&self) -> String {
        serde_json::from_slice(&self.json).expect("it was made from a string")
    }

    /// With its quotes.
    pub fn json(&self) -> &Bytes {
        &self.json
    }

    /// Moves the texts into one allocation, which lasts as long as any of them.
    pub fn pack(texts: &mut [&mut Self]) {
        let mut block = Bytes::from(Vec::from_iter(texts.iter().map(|text| &text.json[..])).concat());
        for text in texts {
            text.json = block.split_to(text.json.len());
        }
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
        let json = serde_json::to_vec(text).expect("a string serializes").into_boxed_slice().into();
        Self { json, len: text.len(), is_blank: text.trim().is_empty() }
    }
}

impl Default for EncodedText {
    fn default() -> Self {
        "".into()
    }
}

impl fmt::Debug for EncodedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.decode().fmt(f)
    }
}

impl Serialize for EncodedText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_texts_are_the_same_texts_side_by_side() {
        let originals = ["a \"b\"\n", "", "这"];
        let mut texts = originals.map(EncodedText::from);
        EncodedText::pack(&mut texts.each_mut());
        assert_eq!(texts.each_ref().map(EncodedText::decode), originals);
        assert!(texts.windows(2).all(|pair| pair[0].json().as_ptr_range().end == pair[1].json().as_ptr()));
    }
}
