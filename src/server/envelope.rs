//! The JSON envelope of every reply, and the status and code of each kind of failure.

use actix_web::http::{StatusCode, header};
use actix_web::web::{Bytes, Json};
use actix_web::{HttpResponse, ResponseError};
use actors::{Error, Refusal};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use protocol::text::excerpt;
use serde::Serialize;
use utoipa::ToSchema;

/// A message can quote a value of any length.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// Each status that a failure can have, with its `code` and its meaning.
pub const FAILURES: [(StatusCode, u16, &str); 9] = [
    (StatusCode::BAD_REQUEST, 2001, "Bad input"),
    (StatusCode::UNAUTHORIZED, 1001, "No valid token"),
    (StatusCode::FORBIDDEN, 1002, "Another user's session, or for admins only"),
    (StatusCode::NOT_FOUND, 3002, "Not found"),
    (StatusCode::METHOD_NOT_ALLOWED, 2002, "The route does not take this method"),
    (StatusCode::CONFLICT, 3100, "Conflict"),
    (StatusCode::PAYLOAD_TOO_LARGE, 2003, "Too large"),
    (StatusCode::TOO_MANY_REQUESTS, 3101, "A limit was reached"),
    (StatusCode::SERVICE_UNAVAILABLE, 5003, "Storage is failing, or the server is stopping"),
];

pub type ApiResult<T> = Result<Json<Success<T>>, Failure>;

#[derive(Serialize)]
pub struct Success<T> {
    code: u16,
    message: &'static str,
    data: T,
}

pub fn success<T>(data: T) -> ApiResult<T> {
    Ok(Json(Success { code: 0, message: "success", data }))
}

/// A list that is never in memory whole. A failure after the first page breaks the reply off, so it cannot be parsed.
pub async fn success_in_pages<T: Serialize + 'static>(
    pages: impl Stream<Item = Result<Vec<T>, Error>> + 'static,
) -> Result<HttpResponse, Failure> {
    let mut pages = Box::pin(pages);
    let first = pages.try_next().await?;
    let items = stream::iter(first.map(Ok)).chain(pages).enumerate().map(|(number, page)| {
        let mut list = serde_json::to_vec(&page?).expect("a reply has only string keys");
        list[0] = if number == 0 { b' ' } else { b',' };
        list.pop();
        Ok::<_, Failure>(Bytes::from(list))
    });
    let fixed = |text: &'static str| stream::iter([Ok(Bytes::from(text))]);
    let body = fixed(r#"{"code":0,"message":"success","data":["#).chain(items).chain(fixed("]}"));
    Ok(HttpResponse::Ok().content_type(header::ContentType::json()).streaming(body))
}

/// The one reply that has no envelope.
pub fn image((media_type, bytes): (String, Bytes)) -> HttpResponse {
    HttpResponse::Ok().content_type(media_type).insert_header(("x-content-type-options", "nosniff")).body(bytes)
}

/// Why a request was not carried out.
#[derive(Debug, Serialize, ToSchema)]
pub struct Failure {
    #[serde(skip)]
    status: StatusCode,
    code: u16,
    /// What is wrong, and what to do.
    message: String,
    /// Present when one of the five tools, or a request about changes, was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    reason: Option<Refusal>,
    /// Present when a branch was not applied: the first 100 files that conflict or cannot be written.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    files: Option<Vec<String>>,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = FAILURES.iter().find(|failure| failure.0 == status).map_or(5000, |failure| failure.1);
        let message: String = message.into();
        Self { status, code, message: excerpt(&message, MAX_MESSAGE_BYTES), reason: None, files: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Refusal::*;
        let status = match &error {
            Error::Forbidden(_) | Error::Refused(NotYourSubagent, _) => StatusCode::FORBIDDEN,
            Error::NotFound(_) | Error::Refused(NotFound, _) => StatusCode::NOT_FOUND,
            Error::Conflict(_)
            | Error::NotApplied { .. }
            | Error::Refused(NoExecutor | NotRecorded, _)
            | Error::Refused(CorrectionInProgress | CorrectionTimeout | StopTimeout | Cancelled | Conflict, _) => {
                StatusCode::CONFLICT
            }
            Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Limit(_) | Error::Refused(LimitReached, _) => StatusCode::TOO_MANY_REQUESTS,
            Error::Invalid(_) | Error::Refused(..) => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let failure = Self::new(status, error.to_string());
        match error {
            Error::Refused(reason, _) => Self { reason: Some(reason), ..failure },
            Error::NotApplied { files, .. } => Self { reason: Some(Conflict), files: Some(files), ..failure },
            _ => failure,
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.message.fmt(formatter)
    }
}

impl std::error::Error for Failure {}

impl ResponseError for Failure {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if self.status == StatusCode::UNAUTHORIZED {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        response.json(self)
    }
}
