//! Turns a request for a model into a stream of its reply.

use std::sync::Arc;

use futures::{StreamExt, stream};

use crate::anthropic::Anthropic;
use crate::attempt::attempt;
use crate::chat::Chat;
use crate::responses::Responses;
use crate::{Api, Chunks, Failure, Model, Request, http, listing};

const MAX_IDLE_CONNECTIONS: usize = 256;

/// One per thread, so that a connection is driven by the thread that reads it.
#[derive(Default)]
pub struct Client {
    plain: Option<reqwest::Client>,
    secure: Option<reqwest::Client>,
}

impl Client {
    /// One attempt at a reply.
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
        let client = self.client(&model.url)?;
        listing::look_up_window(&client, &model);
        attempt(&client, model, request)
    }

    fn client(&mut self, url: &str) -> Result<reqwest::Client, Failure> {
        let kept = if http::is_secure(url) { &mut self.secure } else { &mut self.plain };
        if let Some(client) = kept {
            return Ok(client.clone());
        }
        let builder = http::http_client(url).pool_max_idle_per_host(MAX_IDLE_CONNECTIONS);
        let client = builder.build().map_err(|error| Failure::transport("HTTPS could not be set up", error))?;
        Ok(kept.insert(client).clone())
    }
}
