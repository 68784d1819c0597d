//! Writes a request's JSON object as pieces, among which the long texts are the history's own bytes and no copies.

use std::collections::HashMap;
use std::io::{self, Write};

use bytes::Bytes;
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Map, Serializer, Value};

use crate::{Model, Request};

/// Copying a shorter text costs less than sending it as a piece of its own.
const SHORTEST_SHARED: usize = 1 << 10;

pub(crate) struct Body<'a> {
    pieces: Pieces<'a>,
    configured: &'a Map<String, Value>,
}

impl<'a> Body<'a> {
    /// `write` adds the fields of a wire format.
    pub fn of(model: &'a Model, request: &'a Request, write: fn(&Model, &Request, &mut Body)) -> Vec<Bytes> {
        let texts = request.history.iter().map(|entry| entry.text().json());
        let long = texts.filter(|text| text.len() >= SHORTEST_SHARED);
        let pieces = Pieces {
            texts: long.map(|text| (&text[..] as *const [u8], text)).collect(),
            written: Vec::with_capacity(16 << 10),
            shared: Vec::new(),
        };
        let mut body = Self { pieces, configured: &model.body };
        body.field("model", &model.model_id);
        body.field("stream", true);
        write(model, request, &mut body);
        for (name, value) in model.body.iter().filter(|(_, value)| !value.is_null()) {
            body.append(name, value);
        }
        body.pieces.written.push(b'}');
        body.pieces.finish()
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
        self.pieces.written.push(if self.pieces.written.is_empty() { b'{' } else { b',' });
        serde_json::to_writer(&mut self.pieces, name).expect("a string serializes");
        self.pieces.written.push(b':');
        let mut serializer = Serializer::with_formatter(&mut self.pieces, Verbatim);
        value.serialize(&mut serializer).expect("a request has only string keys");
    }
}

/// The only bytes in a request are those of an `EncodedText`, which are JSON already.
struct Verbatim;

impl Formatter for Verbatim {
    fn write_byte_array<W: Write + ?Sized>(&mut self, writer: &mut W, json: &[u8]) -> io::Result<()> {
        writer.write_all(json)
    }
}

/// An `EncodedText` is written as one slice, which its address tells from any other.
struct Pieces<'a> {
    texts: HashMap<*const [u8], &'a Bytes>,
    /// Everything but the shared texts.
    written: Vec<u8>,
    /// Each with its place in `written`.
    shared: Vec<(usize, &'a Bytes)>,
}

impl Pieces<'_> {
    fn finish(mut self) -> Vec<Bytes> {
        self.written.shrink_to_fit();
        let (written, mut start) = (Bytes::from(self.written), 0);
        let mut pieces = Vec::with_capacity(2 * self.shared.len() + 1);
        for (place, text) in self.shared {
            pieces.extend([written.slice(start..place), text.clone()]);
            start = place;
        }
        pieces.push(written.slice(start..));
        pieces
    }
}

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() >= SHORTEST_SHARED
            && let Some(text) = self.texts.get(&(bytes as *const [u8]))
        {
            self.shared.push((self.written.len(), text));
        } else {
            self.written.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
