//! Reads a request's path, query and body, so that each way of getting them wrong is a `Failure`.

use actix_web::dev::Payload;
use actix_web::error::{PathError, QueryPayloadError};
use actix_web::http::{StatusCode, header};
use actix_web::web::{self, Data, PathConfig, QueryConfig, ServiceConfig};
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use futures::future::LocalBoxFuture;
use serde::de::DeserializeOwned;

use super::{Failure, State};

pub fn configure(config: &mut ServiceConfig) {
    let bad_path = |error: PathError, _: &HttpRequest| Failure::invalid(format!("An id is an integer. {error}")).into();
    let bad_query = |error: QueryPayloadError, _: &HttpRequest| Failure::invalid(error.to_string()).into();
    config.app_data(PathConfig::default().error_handler(bad_path));
    config.app_data(QueryConfig::default().error_handler(bad_query));
}

/// A JSON object, whatever the `Content-Type` says. An absent body counts as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Body<T> {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, actix_web::Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let state = Data::<State>::extract(request);
        let payload = web::Payload::from_request(request, payload);
        let declared = request.get_header::<header::ContentLength>().map_or(0, usize::from);
        Box::pin(async move {
            let limit = state.await?.max_frame_bytes;
            if declared > limit {
                return Err(too_large(limit).into());
            }
            let bytes = payload.await?.to_bytes_limited(limit).await.map_err(|_| too_large(limit))?;
            let bytes = bytes.map_err(|error| Failure::invalid(format!("The body was cut short: {error}")))?;
            Ok(Self(parse(&bytes)?))
        })
    }
}

fn too_large(limit: usize) -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, format!("The body is over {limit} bytes (MIDCOURSE_MAX_FRAME_BYTES)"))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Failure> {
    let json = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii() {
        [] => b"{}",
        json @ [b'{', ..] => json,
        // Serde would read an array as a struct's fields in order.
        _ => return Err(Failure::invalid("The body must be a JSON object")),
    };
    serde_json::from_slice(json).map_err(|error| Failure::invalid(format!("The body is not valid: {error}")))
}
