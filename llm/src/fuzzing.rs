//! Reads any bytes as a provider's reply, whole and in pieces, or as its refusal, for the fuzzer.

use std::sync::Arc;

use bytes::Bytes;
use entity::message::ToolCall;
use protocol::ToolSpec;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::Map;

use crate::anthropic::Anthropic;
use crate::body::Body;
use crate::chat::Chat;
use crate::diagnosis::Sent;
use crate::format::Format;
use crate::reader::Reader;
use crate::responses::Responses;
use crate::{Api, Chunk, Entry, Failure, Model, Request};

/// The first line of `input` gives the sizes of the pieces, a byte for each, and the rest is the response's body.
pub fn stream(api: Api, input: &[u8]) {
    let mut lines = input.splitn(2, |byte| *byte == b'\n');
    let (Some(sizes @ [_, ..]), Some(body)) = (lines.next(), lines.next()) else { return };
    let model = Model::new("main", api, "http://model.test/v1");
    match api {
        Api::Chat | Api::Demo => check::<Chat>(&model, body, sizes),
        Api::Responses => check::<Responses>(&model, body, sizes),
        Api::Anthropic => check::<Anthropic>(&model, body, sizes),
    }
}

/// The text's length picks the status, the API and a header. Its first line is that header's value.
pub fn refusal(text: &str) {
    let status = StatusCode::from_u16([400, 404, 429, 500, 503][text.len() % 5]).unwrap();
    let api = [Api::Chat, Api::Responses, Api::Anthropic][text.len() % 3];
    let name = ["retry-after", "retry-after-ms", "x-ratelimit-reset-tokens", "x-should-retry"][text.len() % 4];
    let value = text.lines().next().and_then(|line| line.parse().ok());
    let headers = HeaderMap::from_iter(value.map(|value| (HeaderName::from_static(name), value)));
    let model = Model::new("main", api, "http://model.test/v1");
    for failure in [Failure::refused(status, &headers, text), Failure::reported(text)] {
        assert!(!Sent::of(&model, &Request::default()).diagnose(&model, failure).redacted(&model).message.is_empty());
    }
}

/// It must not matter where the network cuts a body, and a whole reply must be fit to send back.
fn check<F: Format>(model: &Model, body: &[u8], sizes: &[u8]) {
    // The name of one is the start of the other's, which a name that comes in pieces has to allow for.
    let tool = |name: &str| ToolSpec { name: name.into(), description: String::new(), parameters: Map::new().into() };
    let tools = ["read", "read_file"].map(|name| Arc::new(tool(name))).into();
    let mut request = Request { model: model.name.clone(), tools, ..Request::default() };
    let mut rest = body;
    let pieces = sizes.iter().cycle().map_while(|size| {
        let size = rest.len().min(usize::from(size % 32) + 1);
        rest.split_off(..size).filter(|piece| !piece.is_empty())
    });
    let whole = read::<F>(model, &request, [body]);
    assert_eq!(read::<F>(model, &request, pieces), whole);

    if let Ok(reply) = whole {
        request.history = vec![Arc::new(Entry::User("Go.".into())), Arc::new(reply)];
        serde_json::from_slice::<serde::de::IgnoredAny>(&Body::of(model, &request, F::write).concat()).unwrap();
    }
}

fn read<'a, F: Format>(
    model: &Model,
    request: &Request,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Entry, Failure> {
    let (mut reader, mut is_whole) = (Reader::<F>::new(model, request), false);
    for piece in pieces {
        is_whole = is_whole || reader.push(Bytes::copy_from_slice(piece))?;
    }
    if !is_whole {
        reader.end()?;
    }
    let (mut text, mut calls) = (String::new(), Vec::new());
    let replay = loop {
        match reader.next_chunk().expect("a whole reply ends with `Done`") {
            Chunk::Alive(_) | Chunk::Usage(_) | Chunk::Thinking(_) => {}
            Chunk::Text(more) => text += &more,
            Chunk::Call(call) => calls.push(call),
            Chunk::Arguments { index, fragment } => calls[index].arguments += &fragment,
            Chunk::Done { replay, .. } => break replay,
        }
    };
    // As the history does.
    let is_malformed = |call: &&mut ToolCall| serde_json::from_str::<Map<_, _>>(&call.arguments).is_err();
    for call in calls.iter_mut().filter(is_malformed) {
        call.arguments = "{}".into();
    }
    Ok(Entry::Assistant { text: text.into(), calls, replay })
}
