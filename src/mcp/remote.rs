//! A running server, reached over REST.

use std::net::IpAddr;
use std::time::Duration;

use actors::wire::User;
use actors::{Error, Refusal};
use anyhow::{Context, Result, bail};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::settings::Settings;

/// Within the 10 s that Codex gives an MCP server to start.
const FOUND_WITHIN: Duration = Duration::from_secs(5);
/// Longer than any wait or any stop with the default grace period.
const ANSWERED_WITHIN: Duration = Duration::from_secs(300);

pub struct Remote {
    /// Holds no secret, and ends before `/api`.
    pub address: String,
    pub token: String,
    /// The server is on this machine, and lets this user name a folder there.
    pub shares_folders: bool,
    http: reqwest::Client,
}

#[derive(Deserialize)]
struct Envelope<T> {
    message: String,
    reason: Option<Refusal>,
    data: Option<T>,
}

impl Remote {
    /// A server that is `named` must answer. The one at the usual address need not be running.
    pub async fn configured(named: Option<&str>, settings: &Settings) -> Result<Option<Self>> {
        match (named, &settings.token) {
            (Some(_), None) => bail!("--server needs MIDCOURSE_TOKEN, your token on that server"),
            (None, None) => Ok(None),
            (Some(address), Some(token)) => Self::at(address.trim(), token, true).await,
            (None, Some(token)) => Self::at(&settings.listen, token, false).await,
        }
    }

    pub async fn at(address: &str, token: &str, must_answer: bool) -> Result<Option<Self>> {
        let url = if address.contains("://") { Url::parse(address) } else { Url::parse(&format!("http://{address}")) };
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("--server and MIDCOURSE_LISTEN must be HOST:PORT, or a URL with http:// or https://")?;

        let is_here = is_this_machine(&url);
        let http = actors::http_client(url.as_str());
        let prefix = url.path().trim_end_matches('/').trim_end_matches("/mcp").trim_end_matches("/api/v1");
        let mut server = Self {
            address: format!("{}{prefix}", url.origin().ascii_serialization()),
            token: token.into(),
            shares_folders: false,
            http: if is_here { http.no_proxy() } else { http }.build().context("HTTPS could not be set up")?,
        };
        if !must_answer {
            let health = server.http.get(format!("{}/healthz", server.address)).timeout(FOUND_WITHIN);
            if health.send().await.is_err_and(|error| error.is_connect()) {
                return Ok(None);
            }
        }
        let user: User = server.exchange(server.request(Method::GET, "/users/me").timeout(FOUND_WITHIN)).await?;
        server.shares_folders = is_here && user.is_admin;
        Ok(Some(server))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.exchange(self.request(Method::GET, path)).await
    }

    /// `key` makes the request safe to repeat. Dropping the future closes its connection.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
        key: Option<&str>,
    ) -> Result<T, Error> {
        let request = self.request(method, path).json(body);
        self.exchange(key.into_iter().fold(request, |request, key| request.header("idempotency-key", key))).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/api/v1{path}", self.address);
        self.http.request(method, url).bearer_auth(&self.token).timeout(ANSWERED_WITHIN)
    }

    async fn exchange<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let address = &self.address;
        let response = request.send().await.map_err(|error| {
            let cause = anyhow::Error::new(error);
            Error::Unavailable(format!("The server at {address} did not answer: {}.", cause.root_cause()))
        })?;
        let status = response.status();
        let foreign = |_| Error::Unavailable(format!("{address} answered {status}, not as a Midcourse server does."));
        let Envelope { message, reason, data } = response.json().await.map_err(foreign)?;
        data.ok_or_else(|| match (reason, status) {
            (Some(reason), _) => Error::Refused(reason, message),
            (_, StatusCode::UNAUTHORIZED) => {
                Error::Forbidden(format!("The server at {address} refused the token. Check MIDCOURSE_TOKEN."))
            }
            (_, StatusCode::NOT_FOUND) => Error::NotFound(message),
            (_, StatusCode::BAD_REQUEST) => Error::Invalid(message),
            _ => Error::Unavailable(message),
        })
    }
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
}
