//! Turns a request for a model into a stream of its reply.

use futures::{StreamExt, stream};

use crate::anthropic::Anthropic;
use crate::attempt::attempt;
use crate::chat::Chat;
use crate::responses::Responses;
use crate::{Api, Chunks, Failure, Models, Request, http};

const MAX_IDLE_CONNECTIONS: usize = 256;

/// One per thread, so that a connection is driven by the thread that reads it.
pub struct Client {
    models: Models,
    plain: Option<reqwest::Client>,
    secure: Option<reqwest::Client>,
}

impl Client {
    pub fn new(models: Models) -> Self {
        Self { models, plain: None, secure: None }
    }

    /// One attempt at a reply.
    pub fn complete(&mut self, request: &Request) -> Chunks {
        self.attempt(request).unwrap_or_else(|failure| stream::iter([Err(failure)]).boxed())
    }

    fn attempt(&mut self, request: &Request) -> Result<Chunks, Failure> {
        let Some(model) = self.models.find(&request.model).cloned() else {
            return Err(Failure::permanent(format!("No model named \"{}\" is configured.", request.model)));
        };
        let attempt = match model.api {
            Api::Chat => attempt::<Chat>,
            Api::Responses => attempt::<Responses>,
            Api::Anthropic => attempt::<Anthropic>,
            Api::Demo => return Err(Failure::permanent("The scripted demo has no provider to call.")),
        };
        attempt(&self.client(&model.url)?, model, request)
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
