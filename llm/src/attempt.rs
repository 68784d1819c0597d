//! One HTTP exchange with a provider, as a stream of chunks.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use http_body_util::Full;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, Url};
use tokio::time::timeout;

use crate::events::MAX_EVENT_BYTES;
use crate::format::{Body, Format};
use crate::reader::Reader;
use crate::{Api, Chunk, Chunks, Failure, Model, Request};

/// How long a server that has given its finish reason may stay silent before the reply is taken as it is.
const AFTER_FINISH_REASON: Duration = Duration::from_secs(10);
/// How long the end of a body is waited for, so that its connection can be used again.
const DRAIN: Duration = Duration::from_secs(1);

type Incoming = BoxStream<'static, reqwest::Result<Bytes>>;

/// Writes the request at once, and sends it when the stream is first polled.
pub(crate) fn attempt<F: Format>(client: &Client, model: Arc<Model>, request: &Request) -> Result<Chunks, Failure> {
    let url = url::<F>(&model)?;
    let (origin, headers) = (url.origin().ascii_serialization(), headers::<F>(&model, &url)?);
    // Wrapped, or reqwest would keep it for a redirect until the reply begins.
    let body = reqwest::Body::wrap(Full::<Bytes>::from(Body::of::<F>(&model, request)));
    let sending = client.post(url).headers(headers).body(body).send();
    // Boxed, so that its memory is freed while the reply streams.
    let opening = Box::pin(open(sending, origin, Reader::<F>::new(&model, request)));
    Ok(opening.try_flatten_stream().map_err(move |failure| failure.redacted(&model)).boxed())
}

async fn open<F: Format>(
    sending: impl Future<Output = reqwest::Result<Response>>,
    origin: String,
    reader: Reader<F>,
) -> Result<Chunks, Failure> {
    let unreached = |error| Failure::transport(&format!("No reply from {origin}"), error);
    let response = sending.await.map_err(unreached)?;
    if !response.status().is_success() {
        return Err(refusal(response).await);
    }
    let exchange = Exchange { incoming: Some(response.bytes_stream().boxed()), reader, failure: None };
    Ok(stream::unfold(Box::new(exchange), async |mut exchange| Some((exchange.next().await?, exchange))).boxed())
}

fn url<F: Format>(model: &Model) -> Result<Url, Failure> {
    let mut url = Url::parse(&model.url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Failure::permanent(format!("The URL of the model \"{}\" is not an HTTP URL.", model.name)))?;
    let base = match url.path().trim_end_matches('/').trim_end_matches(F::PATH) {
        // Anthropic's own clients take a URL without the version.
        "" if model.api == Api::Anthropic => "/v1",
        base => base,
    };
    url.set_path(&format!("{base}{}", F::PATH));
    Ok(url)
}

fn headers<F: Format>(model: &Model, url: &Url) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let own = F::headers(url, model.key.as_deref().map(str::trim).filter(|key| !key.is_empty()));
    let own = own.iter().map(|(name, value)| (*name, value));
    for (name, value) in own.chain(model.headers.iter().map(|(name, value)| (name.as_str(), value))) {
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            let model = &model.name;
            return Err(Failure::permanent(format!(
                "The header {name} of the model \"{model}\" has a forbidden character."
            )));
        };
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    Ok(headers)
}

async fn refusal(mut response: Response) -> Failure {
    let mut body = Vec::new();
    while body.len() < MAX_EVENT_BYTES
        && let Ok(Some(bytes)) = response.chunk().await
    {
        body.extend_from_slice(&bytes);
    }
    Failure::refused(response.status(), response.headers(), &String::from_utf8_lossy(&body))
}

/// A response being read. `incoming` is gone once the reply is whole or has failed.
struct Exchange<F> {
    incoming: Option<Incoming>,
    reader: Reader<F>,
    failure: Option<Failure>,
}

impl<F: Format> Exchange<F> {
    async fn next(&mut self) -> Option<Result<Chunk, Failure>> {
        loop {
            if let Some(chunk) = self.reader.next_chunk() {
                return Some(Ok(chunk));
            }
            let Some(mut incoming) = self.incoming.take() else {
                return self.failure.take().map(Err);
            };
            let has_finish_reason = self.reader.has_finish_reason();
            let received = if has_finish_reason {
                Box::pin(timeout(AFTER_FINISH_REASON, incoming.next())).await.unwrap_or_default()
            } else {
                incoming.next().await
            };
            match received {
                Some(Ok(bytes)) => match self.reader.push(bytes) {
                    Ok(false) => self.incoming = Some(incoming),
                    Ok(true) => drop(tokio::spawn(timeout(DRAIN, incoming.try_for_each(async |_| Ok(()))))),
                    Err(failure) => self.failure = Some(failure),
                },
                Some(Err(error)) if !has_finish_reason => {
                    self.failure = Some(Failure::transport("The model's stream was dropped", error));
                }
                _ => self.failure = self.reader.end().err(),
            }
        }
    }
}
