//! Turns the model settings into models, and decides which key may go to which URL.

use actors::{Api, Model};
use anyhow::{Context, Result, anyhow, bail, ensure};
use url::Url;

use super::mcp::expand;
use super::{Sources, Values};

const DEMO: &str = "demo";
const APIS: &str = "chat, responses or anthropic";

/// A provider whose usual variable is enough to reach it.
struct Vendor {
    key_variable: &'static str,
    url: &'static str,
    /// Names another URL in its place, as in the vendor's own SDKs.
    url_variable: &'static str,
    /// The first is the default.
    apis: &'static [Api],
}

static VENDORS: [Vendor; 2] = [
    Vendor {
        key_variable: "OPENAI_API_KEY",
        url: "https://api.openai.com/v1",
        url_variable: "OPENAI_BASE_URL",
        apis: &[Api::Responses, Api::Chat],
    },
    Vendor {
        key_variable: "ANTHROPIC_API_KEY",
        url: "https://api.anthropic.com/v1",
        url_variable: "ANTHROPIC_BASE_URL",
        apis: &[Api::Anthropic],
    },
];

impl Vendor {
    /// The only URL that its key is sent to.
    fn url(&self, sources: &Sources) -> Result<Url> {
        let mut url =
            parse_url(sources.variable(self.url_variable)?.as_deref().unwrap_or(self.url), self.url_variable)?;
        let path = url.path().trim_end_matches('/').to_owned();
        // Anthropic's SDKs add the version to their base URL, and OpenAI's do not.
        let version = if self.apis[0] == Api::Anthropic && !path.ends_with("/v1") { "/v1" } else { "" };
        url.set_path(&(path + version));
        Ok(url)
    }
}

/// A model as the settings give it, before its URL and key are settled.
struct Draft<'a> {
    model: Model,
    /// Absent unless the settings say it, since the vendor can decide it too.
    api: Option<Api>,
    /// What messages call the settings of the URL, the API and the key.
    names: [&'static str; 3],
    sources: &'a Sources,
}

/// The default model, and the others. The demo is always one of them.
pub fn choose(values: &Values, sources: &Sources) -> Result<(Model, Vec<Model>)> {
    ensure!(!values.models.contains_key(DEMO), "{} is the built-in demo's name", sources.name("models.demo"));
    values.models.iter().try_for_each(|(name, table)| check_numbers(name, table, sources))?;
    let default = default_name(values, sources)?;
    let others = values.models.keys().filter(|name| *name != default);
    let others =
        others.map(|name| Draft::new(name, values, sources).settle().context(sources.name_of(&["models", name])));
    let mut others = others.collect::<Result<Vec<_>>>()?;
    if default.eq_ignore_ascii_case(DEMO) {
        return Ok((Model::demo(), others));
    }
    others.push(Model::demo());

    let mut draft = Draft::new(default, values, sources);
    if let Some(url) = &values.model_url {
        // A table's key is meant for that table's URL.
        (draft.model.url, draft.model.key_env, draft.names[0]) = (url.clone(), None, "MIDCOURSE_MODEL_URL");
    }
    if let Some(api) = &values.model_api {
        draft.api = Some(parse_api(api).with_context(|| format!("{} must be {APIS}", sources.name("model_api")))?);
    }
    draft.model.key.clone_from(&values.model_key);
    let tables: Vec<_> = values.models.keys().collect();
    let failure = match tables.is_empty() || values.models.contains_key(default) {
        true => format!("The model {default:?} cannot be used"),
        false => format!("The model {default:?} is none of {tables:?}, and cannot be used as a provider's id"),
    };
    Ok((draft.settle().context(failure)?, others))
}

/// What the configuration file or `midcourse setup` has saved stays.
pub fn forget_keys_from_variables(model: &mut Model, values: &Values, sources: &Sources) {
    model.key.take_if(|key| sources.variables().values().any(|value| value.trim() == key));
    let written = values.models.get(&model.name).map(|table| &table.headers);
    model.headers.retain(|name, value| written.is_some_and(|written| written.get(name) == Some(value)));
}

fn check_numbers(name: &str, table: &Model, sources: &Sources) -> Result<()> {
    let setting = |key| sources.name_of(&["models", name, key]);
    for (key, count) in [("context_window", table.context_window), ("max_tokens", table.max_tokens.map(u64::from))] {
        ensure!(count != Some(0), "{} must be a whole number above 0", setting(key));
    }
    let mut prices =
        table.prices.iter().flat_map(|each| [each.input, each.output].into_iter().chain(each.cached_input));
    let is_price = |price: f64| price.is_finite() && price >= 0.0;
    ensure!(
        table.cache_write_price.is_none_or(is_price),
        "{} must be a number from 0 up",
        setting("cache_write_price")
    );
    ensure!(prices.all(is_price), "{} must be numbers from 0 up", setting("prices"));
    Ok(())
}

fn default_name<'a>(values: &'a Values, sources: &Sources) -> Result<&'a str> {
    match (values.model.as_deref().map(str::trim), values.models.keys().collect::<Vec<_>>().as_slice()) {
        (Some(""), _) => bail!("{} is empty", sources.name("model")),
        (Some(name), _) if values.models.contains_key(name) => Ok(name),
        // A table's name in another letter case must not be sent to a vendor as a model id.
        (Some(name), tables) => {
            Ok(tables.iter().copied().find(|table| table.eq_ignore_ascii_case(name)).map_or(name, String::as_str))
        }
        (None, [only]) => Ok(only),
        (None, []) => {
            let details =
                [("model_url", &values.model_url), ("model_api", &values.model_api), ("model_key", &values.model_key)];
            match details.iter().find(|(_, value)| value.is_some()) {
                Some((key, _)) => bail!("{} is set, but no model is named. Set MIDCOURSE_MODEL.", sources.name(key)),
                None => Ok(DEMO),
            }
        }
        (None, names) => bail!("Set `model` or MIDCOURSE_MODEL to the default model, one of {names:?}"),
    }
}

impl<'a> Draft<'a> {
    fn new(name: &str, values: &Values, sources: &'a Sources) -> Self {
        let (mut model, names) = match values.models.get(name) {
            Some(table) => (table.clone(), ["`url`", "`api`", "`key_env`"]),
            None => (Model::default(), ["MIDCOURSE_MODEL_URL", "MIDCOURSE_MODEL_API", "MIDCOURSE_MODEL_KEY"]),
        };
        model.name = name.into();
        model.model_id = model.model_id.trim().into();
        model.key_env = model.key_env.map(|variable| variable.trim().into());
        let api = sources.file_has(&["models", name, "api"]).then_some(model.api);
        Self { model, api, names, sources }
    }

    fn settle(mut self) -> Result<Model> {
        let [url_name, api_name, key_name] = self.names;
        ensure!(self.api != Some(Api::Demo), "{api_name} must be {APIS}");
        if let (None, Some(variable)) = (&self.model.key, &self.model.key_env) {
            self.model.key = Some(self.sources.variable(variable)?.with_context(|| unset(variable))?);
        }
        for value in self.model.headers.values_mut() {
            *value = expand(value, self.sources)?;
        }
        let has_url = !self.model.url.is_empty();
        let vendor = match has_url {
            true => vendor_at(&parse_url(&self.model.url, url_name)?, self.api, self.sources),
            false => Some(self.intended_vendor()?),
        };

        let mut model = self.model;
        model.url.truncate(model.url.trim_end_matches('/').len());
        model.api = self.api.unwrap_or(Api::Chat);
        if let Some(vendor) = vendor {
            model.key = model.key.or(self.sources.variable(vendor.key_variable)?);
            ensure!(model.key.is_some(), "Set {}, or {url_name} for another provider", vendor.key_variable);
            if !has_url {
                (model.url, model.api) = (
                    vendor.url(self.sources)?.as_str().trim_end_matches('/').into(),
                    self.api.unwrap_or(vendor.apis[0]),
                );
            }
        }
        let fits_a_header = |key: &String| key.chars().all(|char| char.is_ascii() && !char.is_control());
        ensure!(model.key.iter().all(fits_a_header), "Its key must be printable ASCII on one line. Check {key_name}.");
        Ok(model)
    }

    /// The vendor that a model without a URL is meant for. A key that could be anybody's is never sent on a guess.
    fn intended_vendor(&self) -> Result<&'static Vendor> {
        let [url_name, api_name, key_name] = self.names;
        let mut vendors = VENDORS.iter().filter(|vendor| self.api.is_none_or(|api| vendor.apis.contains(&api)));
        if self.model.key.is_some() {
            let owner = VENDORS.iter().find(|vendor| self.model.key_env.as_deref() == Some(vendor.key_variable));
            let vendor = match owner {
                Some(owner) => vendors.find(|vendor| vendor.url == owner.url),
                None => vendors.find(|vendor| self.api == Some(vendor.apis[0])),
            };
            return vendor.with_context(|| format!("{key_name} is set, so set {url_name} to say where the key goes"));
        }
        let has_key = |vendor: &Vendor| matches!(self.sources.variable(vendor.key_variable), Ok(Some(_)));
        match vendors.filter(|vendor| self.api.is_some() || has_key(vendor)).collect::<Vec<_>>()[..] {
            [vendor] => Ok(vendor),
            [] => bail!("Set {url_name}, OPENAI_API_KEY or ANTHROPIC_API_KEY"),
            _ => bail!("OPENAI_API_KEY and ANTHROPIC_API_KEY are both set, so set {api_name} to choose one"),
        }
    }
}

/// Does not repeat what may be a key that was pasted in place of its variable's name.
fn unset(variable: &str) -> String {
    match variable.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_') {
        true => format!("Its key is read from {variable}, which is not set"),
        false => "`key_env` must be the name of a variable that is set".into(),
    }
}

fn parse_api(api: &str) -> Option<Api> {
    serde_json::from_value(api.to_lowercase().into()).ok()
}

fn parse_url(url: &str, setting: &str) -> Result<Url> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| anyhow!("{setting} must be a URL that starts with http:// or https://"))?;
    for route in ["/chat/completions", "/responses", "/messages"] {
        ensure!(!url.path().trim_end_matches('/').ends_with(route), "{setting} must end before {route}");
    }
    Ok(url)
}

/// One gateway can stand for both vendors, so the one of the model's API is preferred.
fn vendor_at(url: &Url, api: Option<Api>, sources: &Sources) -> Option<&'static Vendor> {
    let there = VENDORS.iter().filter(|vendor| vendor.url(sources).is_ok_and(|own| own.origin() == url.origin()));
    there.max_by_key(|vendor| vendor.apis.contains(&api.unwrap_or_default()))
}
