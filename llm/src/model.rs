//! The configured models and their switches.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use entity::Usage;
use protocol::wire::ModelInfo;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::learned::Learned;

/// The wire format that a model is reached by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// OpenAI Chat Completions, which most other providers and local servers speak too.
    #[default]
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
    /// The built-in script, which is no model.
    Demo,
}

/// One model: where it is, and what its provider needs. It deserializes from a table of a configuration file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Model {
    /// What sessions and agent types call it.
    #[serde(skip)]
    pub name: String,
    pub api: Api,
    /// What the provider calls it. If empty, the same as `name`.
    pub model_id: String,
    /// Ends before `/chat/completions`, `/responses` or `/messages`.
    pub url: String,
    #[serde(skip)]
    pub key: Option<String>,
    /// The environment variable from which whoever reads the configuration fills in `key`.
    pub key_env: Option<String>,
    /// In tokens.
    pub context_window: Option<u64>,
    pub prices: Option<Prices>,
    /// What a million input tokens cost that are written to the provider's cache. If absent, the same as other input.
    pub cache_write_price: Option<f64>,
    /// Whether the model is sent images. It is, unless this is `false`.
    pub images: Option<bool>,
    /// The most tokens of one reply.
    pub max_tokens: Option<u32>,
    /// What Chat Completions calls `max_tokens`.
    pub max_tokens_field: MaxTokensField,
    /// Whether Chat Completions is asked for token counts. On unless set.
    pub stream_options: Option<bool>,
    /// How hard the model thinks, in the provider's own word, such as `low` or `high`.
    pub reasoning_effort: Option<String>,
    /// Tokens to think with, for Anthropic models that take a budget and no effort.
    pub thinking_budget: Option<u32>,
    /// Whether the model's reasoning goes back to it in later requests. By default it does wherever it is accepted.
    pub echo_reasoning: Option<bool>,
    /// Sent with every request, in place of any of the same name.
    pub headers: BTreeMap<String, String>,
    /// Fields of every request, in place of any of the same name. A null removes the field.
    pub body: Map<String, Value>,
    #[serde(skip)]
    pub(crate) learned: Learned,
}

impl Model {
    pub fn new(name: &str, api: Api, url: &str) -> Self {
        Self { name: name.into(), api, model_id: name.into(), url: url.into(), ..Self::default() }
    }

    /// The built-in script.
    pub fn demo() -> Self {
        Self::new("demo", Api::Demo, "")
    }

    /// As configured or else as listed, unless the provider has refused a request over a smaller one.
    #[doc(hidden)]
    pub fn known_context_window(&self) -> Option<u64> {
        let facts = self.learned.get();
        self.context_window.or(facts.listed_window).into_iter().chain(facts.reported_window).min()
    }

    /// 0 without prices.
    #[doc(hidden)]
    pub fn cost(&self, usage: Usage) -> f64 {
        let Some(prices) = self.prices else { return 0.0 };
        let surcharge = self.cache_write_price.map_or(0.0, |price| price - prices.input);
        prices.cost(usage) + usage.cache_write_tokens.min(usage.prompt_tokens) as f64 * surcharge / 1e6
    }
}

// The URL, the headers and the body can hold a key too.
impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("name", &self.name)
            .field("api", &self.api)
            .field("model_id", &self.model_id)
            .finish_non_exhaustive()
    }
}

/// The two names of Chat Completions' limit on a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    #[default]
    MaxTokens,
    /// The only one that OpenAI's reasoning models take.
    MaxCompletionTokens,
}

/// What a million tokens cost.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    /// If absent, the same as `input`.
    pub cached_input: Option<f64>,
    pub output: f64,
}

impl Prices {
    pub fn cost(&self, usage: Usage) -> f64 {
        let cached = usage.cached_tokens.min(usage.prompt_tokens) as f64;
        let input =
            (usage.prompt_tokens as f64 - cached) * self.input + cached * self.cached_input.unwrap_or(self.input);
        (input + usage.completion_tokens as f64 * self.output) / 1e6
    }
}

/// The models that a runtime may call.
#[derive(Clone, Debug)]
pub struct Models(Arc<[Arc<Model>]>);

impl Models {
    /// Of several models with one name, the first is kept.
    pub fn new(default: Model, others: Vec<Model>) -> Self {
        let mut models: Vec<Arc<Model>> = Vec::new();
        for mut model in [default].into_iter().chain(others) {
            if model.model_id.is_empty() {
                model.model_id.clone_from(&model.name);
            }
            // It may be the copy of a model at another URL.
            model.learned = Learned::default();
            if models.iter().all(|kept| kept.name != model.name) {
                models.push(Arc::new(model));
            }
        }
        Self(models.into())
    }

    #[doc(hidden)]
    pub fn list(&self) -> Vec<ModelInfo> {
        let describe = |model: &Arc<Model>| ModelInfo {
            name: model.name.clone(),
            model_id: model.model_id.clone(),
            is_default: model.name == self.default_name(),
            scripted: model.api == Api::Demo,
        };
        self.0.iter().map(describe).collect()
    }

    #[doc(hidden)]
    pub fn find(&self, name: &str) -> Option<&Arc<Model>> {
        self.0.iter().find(|model| model.name == self.resolve(name))
    }

    /// An imported session names no model, and uses whichever is the default.
    #[doc(hidden)]
    pub fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        if name.is_empty() { self.default_name() } else { name }
    }

    /// A session whose model is no longer configured goes on with the default one, unless that is the script.
    #[doc(hidden)]
    pub fn or_default<'a>(&'a self, name: &'a str) -> &'a str {
        if self.find(name).is_none() && self.0[0].api != Api::Demo { self.default_name() } else { name }
    }

    #[doc(hidden)]
    pub fn default_name(&self) -> &str {
        &self.0[0].name
    }
}
