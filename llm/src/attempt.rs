//! One HTTP exchange with a provider, as a stream of chunks.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::channel::oneshot;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use reqwest::Response;
use reqwest::header::CONTENT_LENGTH;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::address::address;
use crate::body::Body;
use crate::diagnosis::Sent;
use crate::format::Format;
use crate::http::body_of;
use crate::pool::Pool;
use crate::reader::Reader;
use crate::{Chunk, Chunks, Failure, Model, Request, listing};

/// How long a server that has given its finish reason may stay silent before the reply is taken as it is.
const AFTER_STOP_REASON: Duration = Duration::from_secs(10);
/// How long the end of a body is waited for, so that its connection can be used again.
const DRAIN: Duration = Duration::from_secs(1);

type Incoming = BoxStream<'static, reqwest::Result<Bytes>>;

/// Sends the request at once but for its last byte, without which no provider acts on it. That follows when the stream is
/// first polled.
pub(crate) fn attempt<F: Format>(pool: Arc<Pool>, model: Arc<Model>, request: &Request) -> Result<Chunks, Failure> {
    let (url, headers) = address::<F>(&model, F::PATH)?;
    let sent = Sent::of(&model, request);
    let origin = url.origin().ascii_serialization();
    let mut pieces = Body::of(&model, request, F::write);
    let length: usize = pieces.iter().map(Bytes::len).sum();
    let last_byte = pieces.last_mut().map(|last| last.split_off(last.len() - 1)).unwrap_or_default();
    let (end, ending) = oneshot::channel();
    let body = reqwest::Body::wrap_stream(stream::iter(pieces).map(Ok).chain(stream::once(ending)));
    let sending = pool.client.post(url).headers(headers).header(CONTENT_LENGTH, length).body(body).send();
    let sending = AbortOnDropHandle::new(tokio::spawn(sending));
    let sending = async move {
        _ = end.send(last_byte);
        let sent = sending.await.map_err(|error| Failure::permanent(format!("The request was given up: {error}")))?;
        sent.map_err(|error| Failure::unreached(&origin, error))
    };
    // Boxed, so that its memory is freed while the reply streams.
    let opening = Box::pin(open(sending, Reader::<F>::new(&model, request), pool, model.clone()));
    Ok(opening.try_flatten_stream().map_err(move |failure| sent.diagnose(&model, failure).redacted(&model)).boxed())
}

async fn open<F: Format>(
    sending: impl Future<Output = Result<Response, Failure>>,
    reader: Reader<F>,
    pool: Arc<Pool>,
    model: Arc<Model>,
) -> Result<Chunks, Failure> {
    pool.took_connection();
    let mut response = sending.await?;
    pool.answered_in(response.version());
    if !response.status().is_success() {
        let body = body_of(&mut response).await;
        let failure = Failure::refused(response.status(), response.headers(), &body);
        return Err(match failure.is_about_unknown_model() {
            true => Box::pin(listing::suggest_models(&pool.client, &model, failure)).await,
            false => failure,
        });
    }
    let exchange = Exchange { incoming: Some(response.bytes_stream().boxed()), reader, failure: None, _pool: pool };
    Ok(stream::unfold(Box::new(exchange), async |mut exchange| Some((exchange.next().await?, exchange))).boxed())
}

/// A response being read. `incoming` is gone once the reply is whole or has failed.
struct Exchange<F> {
    incoming: Option<Incoming>,
    reader: Reader<F>,
    failure: Option<Failure>,
    _pool: Arc<Pool>,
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
            let has_stop_reason = self.reader.has_stop_reason();
            let received = if has_stop_reason {
                Box::pin(timeout(AFTER_STOP_REASON, incoming.next())).await.unwrap_or_default()
            } else {
                incoming.next().await
            };
            match received {
                Some(Ok(bytes)) => match self.reader.push(bytes) {
                    Ok(false) => self.incoming = Some(incoming),
                    Ok(true) => drop(tokio::spawn(timeout(DRAIN, incoming.try_for_each(async |_| Ok(()))))),
                    Err(failure) => self.failure = Some(failure),
                },
                Some(Err(error)) if !has_stop_reason => {
                    self.failure = Some(Failure::transport("The model's stream was dropped", error));
                }
                _ => self.failure = self.reader.end().err(),
            }
        }
    }
}
