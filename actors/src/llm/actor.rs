//! The actor that turns a request for a model into a stream of its reply.

use actix::{Actor, Context, Handler, MessageResult};
use futures::{StreamExt, stream};
use reqwest::Client;

use super::anthropic::Anthropic;
use super::attempt::attempt;
use super::chat::Chat;
use super::responses::Responses;
use super::{Api, Chunks, Complete, Failure, Models, demo};
use crate::http;

const MAX_IDLE_CONNECTIONS: usize = 256;

/// One per arbiter, so that a connection is driven by the thread that reads it.
pub(crate) struct Llm {
    models: Models,
    plain: Option<Client>,
    secure: Option<Client>,
}

impl Llm {
    pub fn new(models: Models) -> Self {
        Self { models, plain: None, secure: None }
    }

    fn complete(&mut self, Complete(request): Complete) -> Result<Chunks, Failure> {
        let Some(model) = self.models.find(&request.model).cloned() else {
            return Err(Failure::fatal(format!("No model named \"{}\" is configured.", request.model)));
        };
        let attempt = match model.api {
            Api::Chat => attempt::<Chat>,
            Api::Responses => attempt::<Responses>,
            Api::Anthropic => attempt::<Anthropic>,
            Api::Demo => return Ok(demo::complete(request)),
        };
        attempt(&self.client(&model.url)?, model, &request)
    }

    fn client(&mut self, url: &str) -> Result<Client, Failure> {
        let kept = if http::is_secure(url) { &mut self.secure } else { &mut self.plain };
        if let Some(client) = kept {
            return Ok(client.clone());
        }
        let builder = http::http_client(url).pool_max_idle_per_host(MAX_IDLE_CONNECTIONS);
        let client = builder.build().map_err(|error| Failure::transport("HTTPS could not be set up", error))?;
        Ok(kept.insert(client).clone())
    }
}

impl Actor for Llm {
    type Context = Context<Self>;
}

impl Handler<Complete> for Llm {
    type Result = MessageResult<Complete>;

    fn handle(&mut self, message: Complete, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.complete(message).unwrap_or_else(|failure| stream::iter([Err(failure)]).boxed()))
    }
}
