//! Takes the children's approvals and questions to the MCP client's user, where the client can ask.

use std::collections::HashSet;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Instant;

use actors::wire::Prompt;
use rmcp::model::{
    ClientCapabilities, ClientResult, ElicitRequest, ElicitResult, ElicitationAction, Implementation, InputRequest,
    InputRequests, InputResponses, ProtocolVersion,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer, ServiceError};
use tokio::sync::{SetOnce, watch};

use super::parent::Parent;
use super::{forms, hosts};
use crate::prompt::{self, Response};

const CANNOT_ASK: &str = "the MCP client takes no elicitations, and no Midcourse server is in use";

pub struct Prompts {
    parent: Arc<Parent>,
    channel: SetOnce<Channel>,
    host_name: SetOnce<String>,
    last_asked: watch::Sender<Instant>,
    /// The request ids of the prompts that the client's user has not answered and is not asked again.
    left_to_desktop: watch::Sender<HashSet<String>>,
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
    pub fn new(parent: Arc<Parent>) -> Self {
        Self {
            parent,
            channel: SetOnce::new(),
            host_name: SetOnce::new(),
            last_asked: watch::Sender::new(Instant::now()),
            left_to_desktop: watch::Sender::default(),
        }
    }

    /// For a transport that keeps nothing between two calls.
    pub fn never_asking(parent: Arc<Parent>) -> Self {
        Self { channel: SetOnce::new_with(Some(Channel::None)), ..Self::new(parent) }
    }

    /// Prompts stay open until the client has said what it can do.
    pub fn record_capabilities(
        &self,
        peer: &Peer<RoleServer>,
        can: Option<ClientCapabilities>,
        version: Option<ProtocolVersion>,
        host: Option<Implementation>,
    ) {
        _ = self.host_name.set(host.map(|host| host.name).unwrap_or_default());
        // A client that names no mode takes forms.
        let forms = can.and_then(|can| can.elicitation).filter(|modes| modes.form.is_some() || modes.url.is_none());
        _ = self.channel.set(match forms {
            None => Channel::None,
            Some(_) if version.is_none_or(|version| version.has_initialize()) => Channel::Requests(peer.clone()),
            Some(_) => Channel::Results,
        });
    }

    /// Asks one at a time, as a client's dialogs are.
    pub async fn relay(&self) -> Infallible {
        let peer = match self.channel.wait().await {
            Channel::Requests(peer) => Some(peer),
            Channel::None if !self.has_desktop() => None,
            Channel::None | Channel::Results => loop {
                self.parent.until_prompts(|_| false).await;
            },
        };
        loop {
            let Some(prompt) = self.until_unasked().await.into_iter().next() else { continue };
            let result = match peer {
                None => Err(CANNOT_ASK.into()),
                Some(peer) => match self.elicit(peer, &prompt).await {
                    Ok(Some(ClientResult::ElicitResult(result))) => Ok(result),
                    Ok(Some(_)) => Err("the MCP client's answer was not understood".into()),
                    Ok(None) => continue,
                    // The prompt is stored, and is asked again at the next start.
                    Err(ServiceError::TransportClosed | ServiceError::TransportSend(_)) => return pending().await,
                    Err(error) => Err(format!("the MCP client could not ask: {:.500}", error.to_string())),
                },
            };
            self.settle(&prompt, result).await;
        }
    }

    /// Returns once there are prompts that a call's result has to carry.
    pub async fn input_required(&self) -> InputRequests {
        let Channel::Results = self.channel.wait().await else { return pending().await };
        let request = |prompt: &Prompt| {
            let form = ElicitRequest::new(forms::form(prompt).ok()?);
            Some((prompt::id(&prompt.ask).clone(), InputRequest::Elicitation(form)))
        };
        self.until_unasked().await.iter().filter_map(request).collect()
    }

    /// Returns once a prompt is open that only the desktop can answer, and that is `wanted`.
    pub async fn until_left_to_desktop(&self, wanted: impl Fn(&Prompt) -> bool) -> Vec<Prompt> {
        let asks_nobody = matches!(self.channel.wait().await, Channel::None);
        if !self.has_desktop() {
            return pending().await;
        }
        let mut left = self.left_to_desktop.subscribe();
        let is_left = |prompt: &Prompt| wanted(prompt) && (asks_nobody || self.is_left_to_desktop(prompt));
        loop {
            tokio::select! {
                open = self.parent.until_prompts(|open| open.iter().any(is_left)) => return open,
                _ = left.changed() => {}
            }
        }
    }

    pub async fn take_responses(&self, mut responses: InputResponses) {
        for prompt in self.parent.prompts().await {
            if let Some(response) = responses.remove(prompt::id(&prompt.ask)) {
                self.settle(&prompt, serde_json::from_value(response).map_err(|error| error.to_string())).await;
            }
        }
    }

    /// Gives nothing if the prompt is withdrawn first, as it is by a correction or an answer in the desktop.
    async fn elicit(&self, peer: &Peer<RoleServer>, prompt: &Prompt) -> Result<Option<ClientResult>, ServiceError> {
        let form = ElicitRequest::new(forms::form(prompt).map_err(ServiceError::McpError)?);
        let mut request = peer.send_cancellable_request(form.into(), PeerRequestOptions::no_options()).await?;
        tokio::select! {
            result = &mut request.rx => result.unwrap_or(Err(ServiceError::TransportClosed)).map(Some),
            _ = self.parent.until_prompts(|open| !open.contains(prompt)) => {
                request.cancel(Some("The subagent no longer asks.".into())).await.map(|()| None)
            }
        }
    }

    /// What the user has not answered stays open for the desktop, if there is one.
    async fn settle(&self, prompt: &Prompt, result: Result<ElicitResult, String>) {
        let response = match result.and_then(|result| self.read(prompt, result)) {
            Ok(response) => Some(response),
            Err(_) if self.has_desktop() => None,
            Err(cause) => Some(Response::unattended(&prompt.ask, &format!("Nobody could be asked: {cause}."))),
        };
        if let Some(response) = response {
            let Err(error) = self.parent.backend.respond(prompt.session_id, response).await else { return };
            tracing::warn!(session = %prompt.session_id, %error, "The answer to a prompt was not taken");
        }
        let open = self.parent.prompts().await;
        self.left_to_desktop.send_modify(|left| {
            left.retain(|id| open.iter().any(|open| prompt::id(&open.ask) == id));
            left.insert(prompt::id(&prompt.ask).clone());
        });
    }

    fn read(&self, prompt: &Prompt, result: ElicitResult) -> Result<Response, String> {
        let (host, answered_after) =
            (self.host_name.get().map_or("", String::as_str), self.last_asked.borrow().elapsed());
        if result.action == ElicitationAction::Decline && hosts::declines_by_policy(host, answered_after) {
            return Err("the MCP client's policy is not to ask".into());
        }
        forms::read(prompt, result)
    }

    /// The caller asks for what this returns.
    async fn until_unasked(&self) -> Vec<Prompt> {
        let is_unasked = |prompt: &Prompt| !self.is_left_to_desktop(prompt);
        let open = self.parent.until_prompts(|open| open.iter().any(is_unasked)).await;
        self.last_asked.send_replace(Instant::now());
        open.into_iter().filter(is_unasked).collect()
    }

    fn is_left_to_desktop(&self, prompt: &Prompt) -> bool {
        self.left_to_desktop.borrow().contains(prompt::id(&prompt.ask))
    }

    fn has_desktop(&self) -> bool {
        self.parent.backend.has_desktop()
    }
}
