//! Takes the children's approvals and questions to the MCP client, when there is no desktop to answer them in.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::future::pending;

use actors::Client;
use actors::wire::{Event, Prompt, ServerFrame, SessionId};
use futures::StreamExt;
use rmcp::model::{
    ClientCapabilities, ClientResult, ElicitRequest, InputRequest, InputRequests, InputResponses, ProtocolVersion,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer, ServiceError};
use tokio::sync::{SetOnce, watch};

use super::forms::{self, Response};

const CANNOT_ASK: &str =
    "Nobody could be asked: the MCP client takes no elicitations, and no Midcourse server is in use.";

pub struct Prompts {
    client: Client,
    open: watch::Sender<Vec<Prompt>>,
    channel: SetOnce<Channel>,
}

/// How the client's user can be reached.
enum Channel {
    None,
    /// By a request of ours, at any time.
    Requests(Peer<RoleServer>),
    /// From protocol 2026-07-28 on, only by the result of a call.
    Results,
}

impl Prompts {
    pub fn new(client: Client) -> Self {
        Self { client, open: watch::Sender::default(), channel: SetOnce::new() }
    }

    /// Prompts stay open until the client has said what it can do.
    pub fn record_capabilities(
        &self,
        peer: &Peer<RoleServer>,
        can: Option<ClientCapabilities>,
        version: Option<ProtocolVersion>,
    ) {
        // A client that names no mode takes forms.
        let forms = can.and_then(|can| can.elicitation).filter(|modes| modes.form.is_some() || modes.url.is_none());
        _ = self.channel.set(match forms {
            None => Channel::None,
            Some(_) if version.is_none_or(|version| version.has_initialize()) => Channel::Requests(peer.clone()),
            Some(_) => Channel::Results,
        });
    }

    pub async fn relay(&self) -> Infallible {
        tokio::select! {
            never = self.follow() => never,
            never = self.ask_each() => never,
        }
    }

    /// Returns once there are prompts that a call's result has to carry.
    pub async fn input_required(&self) -> InputRequests {
        let Channel::Results = self.channel.wait().await else { return pending().await };
        let request = |prompt: &Prompt| {
            let form = ElicitRequest::new(forms::form(prompt).ok()?);
            Some((forms::id(prompt).to_owned(), InputRequest::Elicitation(form)))
        };
        self.until(|open| !open.is_empty()).await.iter().filter_map(request).collect()
    }

    pub async fn take_responses(&self, mut responses: InputResponses) {
        let open = self.open.borrow().clone();
        for prompt in open {
            if let Some(response) = responses.remove(forms::id(&prompt)) {
                let response = serde_json::from_value(response).map_err(|error| error.to_string());
                self.answer(&prompt, forms::read(&prompt, response)).await;
            }
        }
    }

    /// Keeps the list of open prompts current.
    async fn follow(&self) -> Infallible {
        let mut trees = BTreeSet::<SessionId>::new();
        loop {
            // A new connection is told the status of every tree that is at work.
            let (_connection, mut frames) = self.client.connect(Default::default());
            while let Some(Ok(frame)) = frames.next().await {
                if let Ok(ServerFrame { session_id, event: Event::SessionTreeStatus(_) }) = serde_json::from_str(&frame)
                {
                    trees.extend(session_id);
                    let mut open = Vec::new();
                    for tree in &trees {
                        open.extend(self.client.prompts(*tree).await.unwrap_or_default());
                    }
                    self.open.send_replace(open);
                }
            }
            tokio::task::yield_now().await;
        }
    }

    /// One at a time, as a client's dialogs are.
    async fn ask_each(&self) -> Infallible {
        let peer = match self.channel.wait().await {
            Channel::Results => return pending().await,
            Channel::Requests(peer) => Some(peer),
            Channel::None => None,
        };
        loop {
            let Some(prompt) = self.until(|open| !open.is_empty()).await.into_iter().next() else { continue };
            let reply = match peer {
                None => forms::refuse(&prompt, CANNOT_ASK),
                Some(peer) => match self.elicit(peer, &prompt).await {
                    Ok(Some(ClientResult::ElicitResult(result))) => forms::read(&prompt, Ok(result)),
                    Ok(Some(_)) => forms::read(&prompt, Err("its answer was not understood".into())),
                    Ok(None) => continue,
                    // The prompt is stored, and is asked again at the next start.
                    Err(ServiceError::TransportClosed | ServiceError::TransportSend(_)) => return pending().await,
                    Err(error) => forms::read(&prompt, Err(error.to_string())),
                },
            };
            self.answer(&prompt, reply).await;
        }
    }

    /// Gives nothing if the prompt is withdrawn first, as it is by a correction.
    async fn elicit(&self, peer: &Peer<RoleServer>, prompt: &Prompt) -> Result<Option<ClientResult>, ServiceError> {
        let form = ElicitRequest::new(forms::form(prompt).map_err(ServiceError::McpError)?);
        let mut request = peer.send_cancellable_request(form.into(), PeerRequestOptions::no_options()).await?;
        tokio::select! {
            result = &mut request.rx => result.unwrap_or(Err(ServiceError::TransportClosed)).map(Some),
            _ = self.until(|open| !open.contains(prompt)) => {
                request.cancel(Some("The subagent has been stopped.".into())).await.map(|()| None)
            }
        }
    }

    async fn answer(&self, prompt: &Prompt, reply: Response) {
        let answered = match reply {
            Response::Decision(decision) => self.client.decide(prompt.session_id, decision).await,
            Response::Answers(answers) => self.client.answer(prompt.session_id, answers).await,
        };
        if let Err(error) = answered {
            tracing::warn!(session = %prompt.session_id, %error, "The answer to a prompt was not taken");
        }
        self.open.send_modify(|open| open.retain(|other| other != prompt));
    }

    async fn until(&self, holds: impl Fn(&Vec<Prompt>) -> bool) -> Vec<Prompt> {
        self.open.subscribe().wait_for(holds).await.map(|open| open.clone()).unwrap_or_default()
    }
}
