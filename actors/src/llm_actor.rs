//! The actor through which a run calls its model, so that a test can put a mock in its place.

use std::sync::Arc;

use actix::{Actor, Context, Handler, MessageResult};
use llm::{Api, Chunks, Models, Request};

use crate::demo;

/// Asks for one attempt at a reply.
#[derive(actix::Message)]
#[rtype(result = "Chunks")]
pub(crate) struct Complete(pub Arc<Request>);

/// One per arbiter, so that a connection is driven by the thread that reads it.
pub(crate) struct Llm {
    models: Models,
    client: llm::Client,
}

impl Llm {
    pub fn new(models: Models) -> Self {
        Self { client: llm::Client::new(models.clone()), models }
    }
}

impl Actor for Llm {
    type Context = Context<Self>;
}

impl Handler<Complete> for Llm {
    type Result = MessageResult<Complete>;

    fn handle(&mut self, Complete(request): Complete, _: &mut Context<Self>) -> Self::Result {
        let is_scripted = self.models.find(&request.model).is_some_and(|model| model.api == Api::Demo);
        MessageResult(if is_scripted { demo::complete(request) } else { self.client.complete(&request) })
    }
}
