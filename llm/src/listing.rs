//! Asks a provider which models it has.

use std::sync::Arc;
use std::time::Duration;

use entity::run_error::Advice;
use reqwest::Client;
use serde_json::Value;

use crate::address::address;
use crate::anthropic::Anthropic;
use crate::chat::Chat;
use crate::format::count;
use crate::responses::Responses;
use crate::{Api, Failure, Model, http};

const ANSWERS_WITHIN: Duration = Duration::from_secs(10);
const MAX_NAMED_MODELS: usize = 40;
/// What Anthropic, OpenRouter, Groq, vLLM, Mistral and llama.cpp call the context window.
const WINDOW_FIELDS: [&str; 6] =
    ["/max_input_tokens", "/context_length", "/context_window", "/max_model_len", "/max_context_length", "/meta/n_ctx"];

/// A model in a provider's list.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ListedModel {
    pub id: String,
    /// In tokens, if the provider says.
    pub context_window: Option<u64>,
}

/// The models at the URL of `model`, in the provider's order. Only its API, URL, key and headers are used.
pub async fn list_models(model: &Model) -> Result<Vec<ListedModel>, Failure> {
    let client = http::http_client(&model.url).build();
    let client = client.map_err(|error| Failure::transport("HTTPS could not be set up", error))?;
    list(&client, model).await.map_err(|failure| failure.redacted(model))
}

/// Starts to look up the context window, once, unless it is configured. No call waits for that.
pub(crate) fn look_up_window(client: &Client, model: &Arc<Model>) {
    if model.context_window.is_some()
        || model.learned.update(|facts| std::mem::replace(&mut facts.has_asked_for_list, true))
    {
        return;
    }
    let (client, model) = (client.clone(), model.clone());
    tokio::spawn(async move {
        let listed = list(&client, &model).await.unwrap_or_default();
        // A local server answers to any name with its only model.
        let found = listed.iter().find(|each| each.id == model.model_id || listed.len() == 1);
        model.learned.update(|facts| facts.listed_window = found.and_then(|found| found.context_window));
    });
}

/// Adds the models that the provider does have to its complaint about an unknown one, the most alike first.
pub(crate) async fn suggest_models(client: &Client, model: &Model, mut failure: Failure) -> Failure {
    let mut ids: Vec<_> = list(client, model).await.unwrap_or_default().into_iter().map(|each| each.id).collect();
    if ids.is_empty() || ids.contains(&model.model_id) {
        return failure;
    }
    let common_start =
        |id: &String| id.bytes().zip(model.model_id.bytes()).take_while(|(one, other)| one == other).count();
    ids.sort_by_key(|id| std::cmp::Reverse(common_start(id)));
    let rest = ids.split_off(ids.len().min(MAX_NAMED_MODELS)).len();
    let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
    failure.message = format!("{}. Its models are {}{more}.", failure.message.trim_end_matches('.'), ids.join(", "));
    failure.with_advice(Advice::CorrectModelId)
}

async fn list(client: &Client, model: &Model) -> Result<Vec<ListedModel>, Failure> {
    let (mut url, headers) = match model.api {
        Api::Anthropic => address::<Anthropic>(model, "/models"),
        Api::Responses => address::<Responses>(model, "/models"),
        Api::Chat | Api::Demo => address::<Chat>(model, "/models"),
    }?;
    if model.api == Api::Anthropic {
        url.query_pairs_mut().append_pair("limit", "1000");
    }
    let origin = url.origin().ascii_serialization();
    let response = client.get(url).headers(headers).timeout(ANSWERS_WITHIN).send().await;
    let mut response = response.map_err(|error| Failure::unreached(&origin, error))?;
    let body = http::body_of(&mut response).await;
    if !response.status().is_success() {
        return Err(Failure::refused(response.status(), response.headers(), &body));
    }
    let body: Value = serde_json::from_str(&body).unwrap_or_default();
    let entries = body["data"].as_array().or(body.as_array());
    let entries = entries.ok_or_else(|| Failure::permanent(format!("The answer of {origin} is no list of models.")))?;
    let listed = |entry: &Value| {
        let context_window = WINDOW_FIELDS.iter().find_map(|path| count(entry.pointer(path)?)).map(i64::unsigned_abs);
        Some(ListedModel { id: entry["id"].as_str()?.into(), context_window })
    };
    Ok(entries.iter().filter_map(listed).collect())
}
