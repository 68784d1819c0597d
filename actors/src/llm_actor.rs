//! The actor through which a run calls its model, so that a test can put a mock in its place.

use std::sync::Arc;

use actix::{Actor, Context, Handler, MessageResult};
use llm::{Api, Chunks, Model, Request};

use crate::demo;

/// Asks for one attempt at a reply.
#[derive(actix::Message)]
#[rtype(result = "Chunks")]
pub(crate) struct Complete(pub Arc<Model>, pub Arc<Request>);

/// One per arbiter, so that a connection is driven by the thread that reads it.
#[derive(Default)]
pub(crate) struct Llm(llm::Client);

impl Actor for Llm {
    type Context = Context<Self>;
}

impl Handler<Complete> for Llm {
    type Result = MessageResult<Complete>;

    fn handle(&mut self, Complete(model, request): Complete, _: &mut Context<Self>) -> Self::Result {
        MessageResult(if model.api == Api::Demo { demo::complete(request) } else { self.0.complete(model, &request) })
    }
}
