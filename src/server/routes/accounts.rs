//! Signing in, and the caller's own user and tokens.

use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, delete, get, post};
use actors::wire::{IssuedToken, Token, TokenId, User};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::owner_api::SignInCode;
use crate::server::State;
use crate::server::auth::{self, Caller};
use crate::server::envelope::{ApiResult, success};
use crate::server::input::Body;

pub fn configure(config: &mut ServiceConfig) {
    config
        .service(sign_in)
        .service(sign_out)
        .service(read_user)
        .service(list_tokens)
        .service(create_token)
        .service(revoke_token);
}

/// A new token, and whose it is.
#[derive(Serialize, ToSchema)]
struct SignedIn {
    token: String,
    user: User,
}

/// Whether signing out has revoked the token.
#[derive(Serialize, ToSchema)]
struct SignedOut {
    revoked: bool,
}

/// A token to make.
#[derive(Deserialize, ToSchema)]
struct NewToken {
    /// What it is for.
    #[schema(max_length = 100, pattern = r"^[\s\x85]*[^\s\x00-\x1f\x7f-\x9f][^\x00-\x1f\x7f-\x9f]*[\s\x85]*$")]
    label: Option<String>,
}

/// Trade the single-use code that `midcourse serve` prints for a token.
#[utoipa::path(tag = "accounts", request_body = SignInCode, responses((status = OK, body = SignedIn)))]
#[post("/auth/sign-in")]
async fn sign_in(state: Data<State>, body: Body<SignInCode>) -> ApiResult<SignedIn> {
    let (token, user) = state.sign_in.redeem(&body.0.code, state.runtime.accounts()).await?;
    success(SignedIn { token, user })
}

/// Revoke the token in use if it came from a sign-in link. Any other may be in use elsewhere too, and stays.
#[utoipa::path(tag = "accounts", responses((status = OK, body = SignedOut)))]
#[post("/auth/sign-out")]
async fn sign_out(state: Data<State>, request: HttpRequest) -> ApiResult<SignedOut> {
    let (id, user) = auth::authenticate(&state, auth::bearer(&request)).await?;
    let accounts = state.runtime.accounts();
    let revoked =
        accounts.tokens(user.id).await?.iter().any(|token| Some(token.id) == id && token.label == auth::LINK_LABEL);
    if let Some(id) = id.filter(|_| revoked) {
        accounts.revoke_token(id, Some(user.id)).await?;
        state.revocations.announce(id);
    }
    success(SignedOut { revoked })
}

/// Read your own user.
#[utoipa::path(tag = "accounts", responses((status = OK, body = User)))]
#[get("/users/me")]
async fn read_user(caller: Caller) -> ApiResult<User> {
    success(caller.user().clone())
}

/// List your tokens, without their secrets.
#[utoipa::path(tag = "accounts", responses((status = OK, body = Vec<Token>)))]
#[get("/tokens")]
async fn list_tokens(state: Data<State>, caller: Caller) -> ApiResult<Vec<Token>> {
    success(state.runtime.accounts().tokens(caller.user().id).await?)
}

/// Make another token of your own. Its secret is shown only now.
#[utoipa::path(tag = "accounts", request_body = NewToken, responses((status = OK, body = IssuedToken)))]
#[post("/tokens")]
async fn create_token(state: Data<State>, caller: Caller, body: Body<NewToken>) -> ApiResult<IssuedToken> {
    success(state.runtime.accounts().add_token(caller.user().id, body.0.label.as_deref()).await?)
}

/// Revoke one of your tokens, which closes its sockets.
#[utoipa::path(tag = "accounts", responses((status = OK, body = Token)))]
#[delete("/tokens/{id}")]
async fn revoke_token(state: Data<State>, caller: Caller, id: Path<i64>) -> ApiResult<Token> {
    let token = state.runtime.accounts().revoke_token(TokenId(*id), Some(caller.user().id)).await?;
    state.revocations.announce(token.id);
    success(token)
}
