//! The actor that turns a request for a model into a stream of its reply.

use actix::{Actor, Context, Handler, MessageResult};
use futures::{StreamExt, stream};
use reqwest::{Client, redirect};

use super::anthropic::Anthropic;
use super::attempt::attempt;
use super::chat::Chat;
use super::responses::Responses;
use super::{Api, Chunks, Complete, Failure, Models, demo};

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
        Ok(attempt(self.client(&model.url)?, model, request))
    }

    /// Certificates are read only once a URL needs them: that takes time, and a small container has none.
    fn client(&mut self, url: &str) -> Result<Client, Failure> {
        let secure = url.trim_start().get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"));
        let kept = if secure { &mut self.secure } else { &mut self.plain };
        if let Some(client) = kept {
            return Ok(client.clone());
        }
        // An error means that the program has installed a provider already.
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is much the lighter to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder()
            .user_agent(concat!("midcourse/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry the key and the history to wherever it points.
            .redirect(redirect::Policy::none())
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS);
        let builder = if secure { builder } else { builder.tls_certs_only([]) };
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
