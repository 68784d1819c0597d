//! The OpenAPI description. Routes declare their own input and `data`, and this adds what they all share.

use std::sync::LazyLock;

use actix_web::App;
use actix_web::dev::ResourceDef;
use actix_web::http::StatusCode;
use actix_web::web::Json;
use actors::wire::grown::SnapshotDetails;
use actors::wire::{ClientFrame, Event, ServerFrame};
use entity::warning::Warning;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;
use utoipa_actix_web::{AppExt, scope};

use super::envelope::{FAILURES, Failure};
use super::{API, auth, routes};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Midcourse",
        description = "The REST API. The WebSocket at `/api/ws/stream` takes `ClientFrame` and sends `ServerFrame`."
    ),
    paths(super::health),
    components(schemas(Failure, ServerFrame, Event, ClientFrame, SnapshotDetails, Warning))
)]
struct Description;

pub fn document() -> &'static Value {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(describe);
    &DOCUMENT
}

pub(super) async fn serve() -> Json<&'static Value> {
    Json(document())
}

/// The methods that the route at `path` takes, as an `Allow` header lists them.
pub(super) fn methods_of(path: &str) -> Option<String> {
    static ROUTES: LazyLock<Vec<(ResourceDef, String)>> = LazyLock::new(|| {
        let methods = |item| entries(item).map(|(method, _)| method.to_uppercase()).collect::<Vec<_>>().join(", ");
        entries(&document()["paths"]).map(|(path, item)| (ResourceDef::new(path), methods(item))).collect()
    });
    ROUTES.iter().find(|(route, _)| route.is_match(path)).map(|(_, methods)| methods.clone())
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn describe() -> Value {
    let app = App::new().into_utoipa_app().openapi(Description::openapi());
    let (_, declared) = app.service(scope(API).configure(routes::configure)).split_for_parts();
    let mut declared = json!(declared);
    describe_each_tool(&mut declared["paths"]);
    let mut document = declared.clone();
    for (path, item) in entries(&declared["paths"]) {
        for (method, _) in entries(item) {
            let operation = &mut document["paths"][path][method];
            wrap_replies(operation);
            mark_optional_body(operation, &declared);
            if !path.starts_with(API) || auth::PUBLIC.contains(&path.as_str()) {
                operation["security"] = json!([]);
            } else if method == "post" && path.contains("/sessions") {
                add_idempotency_key(operation);
            }
        }
    }
    let failure = json!({"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}});
    let responses = FAILURES.iter().map(|(status, code, meaning)| {
        (response_name(*status), json!({"description": format!("{meaning} (code {code})"), "content": failure}))
    });
    document["components"]["responses"] = responses.collect::<Map<_, _>>().into();
    document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"token": []}]);
    document
}

/// One route serves the five tools, but each takes its own arguments, and so is described as a path of its own.
fn describe_each_tool(paths: &mut Value) {
    let route = format!("{API}/sessions/{{id}}/tools/{{name}}");
    let Some(shared) = paths.as_object_mut().and_then(|paths| paths.shift_remove(&route)) else { return };
    for tool in actors::subagent_tools() {
        let mut operation = shared["post"].clone();
        operation["operationId"] = json!(tool.name);
        operation["summary"] = json!(tool.description);
        if let Some(parameters) = operation["parameters"].as_array_mut() {
            parameters.retain(|each| each["name"] != "name");
        }
        operation["requestBody"]["content"]["application/json"]["schema"] = as_accepted(tool.parameters);
        paths[route.replace("{name}", &tool.name)] = json!({"post": operation});
    }
}

/// A model is told of less than is accepted: a number or a boolean may come as a string, and a null is an argument left out.
fn as_accepted(mut schema: Value) -> Value {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    for (name, argument) in schema["properties"].as_object_mut().into_iter().flatten() {
        let (mut types, limits) = match argument["type"].as_str() {
            Some("integer") => {
                (vec!["integer", "string"], json!({"format": "int64", "pattern": "^(0|[1-9][0-9]{0,17})$"}))
            }
            Some("number") => {
                (vec!["number", "string"], json!({"minimum": 0, "pattern": r"^(0|[1-9][0-9]*)(\.[0-9]+)?$"}))
            }
            Some("boolean") => (vec!["boolean", "string"], json!({"pattern": "^(true|false)$"})),
            _ => (vec!["string"], json!({"pattern": r"\S"})),
        };
        for (keyword, limit) in entries(&limits) {
            argument[keyword] = limit.clone();
        }
        if !required.contains(&json!(name)) {
            types.push("null");
            if let Some(values) = argument.get_mut("enum").and_then(Value::as_array_mut) {
                values.push(Value::Null);
            }
        }
        argument["type"] = types.into();
    }
    schema
}

fn response_name(status: StatusCode) -> String {
    format!("Failure{}", status.as_str())
}

fn wrap_replies(operation: &mut Value) {
    let responses = &mut operation["responses"];
    responses["200"]["description"] = json!("Success");
    let content = &mut responses["200"]["content"];
    // utoipa takes a string or a boolean for plain text. An image has no schema, and no envelope.
    let data = entries(content).find_map(|(_, body)| body.get("schema")).cloned();
    if let Some(data) = data {
        *content = json!({"application/json": {"schema": {
            "type": "object",
            "required": ["code", "message", "data"],
            "properties": {"code": {"type": "integer", "const": 0}, "message": {"type": "string"}, "data": data},
        }}});
    }
    for (status, ..) in FAILURES {
        responses[status.as_str()] = json!({"$ref": format!("#/components/responses/{}", response_name(status))});
    }
}

/// An absent body counts as `{}`, so a body is required only if one of its fields is.
fn mark_optional_body(operation: &mut Value, document: &Value) {
    let Some(body) = operation.get_mut("requestBody") else { return };
    body["required"] = json!(requires_a_field(&body["content"]["application/json"]["schema"], document));
}

fn requires_a_field(schema: &Value, document: &Value) -> bool {
    let referred = schema["$ref"].as_str().and_then(|reference| document.pointer(reference.trim_start_matches('#')));
    let mut parts = schema["allOf"].as_array().into_iter().flatten().chain(referred);
    schema.get("required").is_some() || parts.any(|part| requires_a_field(part, document))
}

fn add_idempotency_key(operation: &mut Value) {
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    parameters.push(json!({
        "name": "Idempotency-Key",
        "in": "header",
        "description": "A repeated key gets the first reply again and does nothing.",
        "schema": {"type": "string", "maxLength": auth::MAX_IDEMPOTENCY_KEY_BYTES},
    }));
    operation["parameters"] = parameters.into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reply_has_one_form_and_booleans_are_booleans() {
        let paths = &document()["paths"];
        for (path, operation) in entries(paths).flat_map(|(path, item)| entries(item).map(move |(_, it)| (path, it))) {
            let content = &operation["responses"]["200"]["content"];
            let is_described = content["application/json"]["schema"]["properties"]["data"].is_object();
            assert_eq!((entries(content).count(), is_described), (1, !path.contains("/images/")), "{path}");
        }
        let body = &paths["/api/v1/sessions/{id}/tools/subagent_followup"]["post"]["requestBody"];
        assert_eq!(body["content"]["application/json"]["schema"]["properties"]["rewind"]["type"][0], "boolean");
    }
}
