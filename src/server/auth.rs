//! Finds out who is asking: by bearer token, or once by a link that `serve` or `open` prints.

use std::collections::VecDeque;
use std::future::{Ready, ready};
use std::ops::Deref;

use actix_web::body::BoxBody;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::{Method, StatusCode, header};
use actix_web::middleware::Next;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use actors::wire::{TokenId, User};
use actors::{Accounts, Client};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::{Failure, State};

/// The routes under the API's prefix that need no token.
pub const PUBLIC: [&str; 2] = ["/api/v1/auth/sign-in", "/api/v1/openapi.json"];
/// Marks a token that was traded for a link. Only a browser has ever held it, so signing out revokes it.
pub const LINK_LABEL: &str = "sign-in link";
const MAX_UNUSED_CODES: usize = 16;
pub const MAX_IDEMPOTENCY_KEY_BYTES: usize = 255;

/// The runtime as the request's user sees it.
pub struct Caller(Client);

impl Deref for Caller {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

impl FromRequest for Caller {
    type Error = Failure;
    type Future = Ready<Result<Self, Failure>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(request.extensions_mut().remove().ok_or_else(no_valid_token))
    }
}

/// The request has the token that only the data folder's owner can read.
#[derive(Clone, Copy)]
pub struct Owner;

impl FromRequest for Owner {
    type Error = Failure;
    type Future = Ready<Result<Self, Failure>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let refusal = || Failure::new(StatusCode::FORBIDDEN, "Only the owner of the server's data folder may do this");
        ready(request.extensions().get().copied().ok_or_else(refusal))
    }
}

/// A middleware, because extractors run side by side and nothing may be parsed for a stranger.
pub async fn require_token(
    state: Data<State>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    if !PUBLIC.contains(&request.path()) {
        match caller(&state, request.request()).await {
            Ok(caller) => drop(request.extensions_mut().insert(caller)),
            Err(failure) => return Ok(request.error_response(failure)),
        }
    }
    let _in_use = state.activity.enter();
    next.call(request).await
}

async fn caller(state: &State, request: &HttpRequest) -> Result<Caller, Failure> {
    let (token, user) = authenticate(state, bearer(request)).await?;
    if token.is_none() {
        request.extensions_mut().insert(Owner);
    }
    Ok(Caller(state.runtime.client(user).once(idempotency_key(request)?)))
}

/// The owner's token is not stored, and so has no id.
pub async fn authenticate(state: &State, secret: Option<&str>) -> Result<(Option<TokenId>, User), Failure> {
    let secret = secret.ok_or_else(no_valid_token)?;
    if hash(secret) == state.owner_token_hash {
        return Ok((None, state.owner.clone()));
    }
    let (token, user) = state.runtime.accounts().authenticate(secret).await?.ok_or_else(no_valid_token)?;
    Ok((Some(token), user))
}

pub fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, secret) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

fn no_valid_token() -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, "The token is missing, wrong or revoked")
}

fn idempotency_key(request: &HttpRequest) -> Result<Option<String>, Failure> {
    let key = request.headers().get("idempotency-key").filter(|key| !key.is_empty());
    let Some(key) = key.filter(|_| request.method() == Method::POST) else { return Ok(None) };
    if key.len() > MAX_IDEMPOTENCY_KEY_BYTES {
        return Err(Failure::invalid(format!("An Idempotency-Key is at most {MAX_IDEMPOTENCY_KEY_BYTES} bytes")));
    }
    Ok(Some(format!("{} {}", request.path(), key.as_bytes().escape_ascii())))
}

/// Secrets are kept as hashes, whose comparison leaks nothing.
pub fn hash(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

/// The codes that sign the first user in, each until it is used.
#[derive(Default)]
pub struct SignIn(Mutex<VecDeque<[u8; 32]>>);

impl SignIn {
    /// The oldest unused code makes room for it.
    pub async fn issue(&self) -> String {
        let (code, mut unused) = (format!("{:032x}", rand::random::<u128>()), self.0.lock().await);
        unused.truncate(MAX_UNUSED_CODES - 1);
        unused.push_front(hash(&code));
        code
    }

    /// The code is used up only once its token is stored.
    pub(super) async fn redeem(&self, code: &str, accounts: &Accounts) -> Result<(String, User), Failure> {
        let mut unused = self.0.lock().await;
        let Some(place) = unused.iter().position(|unused| *unused == hash(code)) else {
            let message = "This sign-in link is wrong or has been used. `midcourse open` makes another, \
                           and `midcourse token add` prints a token.";
            return Err(Failure::new(StatusCode::UNAUTHORIZED, message));
        };
        let admin = accounts.ensure_admin().await?;
        let issued = accounts.add_token(admin.id, Some(LINK_LABEL)).await?;
        unused.remove(place);
        Ok((issued.token, admin))
    }
}
