//! Turns a request for a model into a stream of its reply.

use std::sync::Arc;

use futures::{StreamExt, stream};

use crate::anthropic::Anthropic;
use crate::attempt::attempt;
use crate::chat::Chat;
use crate::pool::Pools;
use crate::responses::Responses;
use crate::{Api, Chunks, Failure, Model, Request, listing};

/// One per thread, so that a connection is driven by the thread that reads it.
#[derive(Default)]
pub struct Client {
    pools: Pools,
}

impl Client {
    /// One attempt at a reply. The provider has the whole request only once the stream is polled.
    pub fn complete(&mut self, model: Arc<Model>, request: &Request) -> Chunks {
        self.attempt(model, request).unwrap_or_else(|failure| stream::iter([Err(failure)]).boxed())
    }

    fn attempt(&mut self, model: Arc<Model>, request: &Request) -> Result<Chunks, Failure> {
        let attempt = match model.api {
            Api::Chat => attempt::<Chat>,
            Api::Responses => attempt::<Responses>,
            Api::Anthropic => attempt::<Anthropic>,
            Api::Demo => return Err(Failure::permanent("The scripted demo has no provider to call.")),
        };
        let pool = self.pools.for_call(&model.url)?;
        listing::look_up_window(&pool.client, &model);
        attempt(pool, model, request)
    }
}
