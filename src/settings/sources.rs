//! Layers the flags, the environment and the file, and remembers where each value came from for error messages.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use actors::Limits;
use anyhow::{Context, Result, anyhow};
use figment::Figment;
use figment::error::Kind;
use figment::providers::{Format, Serialized, Toml};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toml_edit::ImDocument;

use super::Flags;

pub type Environment = BTreeMap<OsString, OsString>;

/// Lies beside the configuration file, which can then be shared.
pub const KEYS_FILE: &str = "keys.toml";
pub const SAVED_KEY_PREFIX: &str = "MIDCOURSE_KEY_";

const TEXT_KEYS: [&str; 11] = [
    "listen",
    "data_dir",
    "token",
    "log",
    "log_format",
    "model",
    "model_url",
    "model_key",
    "model_api",
    "database_url",
    "nats_url",
];

pub struct Sources {
    figment: Figment,
    environment: Environment,
    file: Option<(PathBuf, ImDocument<String>)>,
    /// The flag or variable that set a key, where the file did not.
    overrides: BTreeMap<String, String>,
}

impl Sources {
    /// A file that was asked for must exist, but `usual_file` need not.
    pub fn gather(flags: &Flags, environment: Environment, usual_file: Option<PathBuf>) -> Result<Self> {
        let mut sources = Self { figment: Figment::new(), environment, file: None, overrides: BTreeMap::new() };
        let named_file = flags.location.config.clone().or(sources.variable("MIDCOURSE_CONFIG")?.map(PathBuf::from));
        if let Some(path) = named_file.or(usual_file.filter(|path| path.exists())) {
            sources.add_file(path)?;
        }
        sources.add_environment()?;
        sources.add_flags(flags)?;
        Ok(sources)
    }

    /// A variable's text. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Result<Option<String>> {
        let Some(value) = self.environment.get(OsStr::new(name)).filter(|value| !value.is_empty()) else {
            return self.saved_key(name);
        };
        let text = value.to_str().with_context(|| format!("{name} is not UTF-8 text"))?.trim();
        Ok(Some(text.to_owned()).filter(|text| !text.is_empty()))
    }

    /// Those that are UTF-8 text.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let text = |(name, value): (&OsString, &OsString)| Some((name.to_str()?.into(), value.to_str()?.into()));
        self.environment.iter().filter_map(text).collect()
    }

    /// A key that `midcourse setup` has saved stands in for its variable.
    fn saved_key(&self, name: &str) -> Result<Option<String>> {
        let path = self.beside_file(KEYS_FILE).filter(|path| name.starts_with(SAVED_KEY_PREFIX) && path.exists());
        let Some(path) = path else { return Ok(None) };
        Ok(read_toml(&path)?.get(name).and_then(|key| key.as_str()).map(|key| key.trim().into()))
    }

    /// Error messages never quote a value, which could be a secret.
    pub fn extract<T: DeserializeOwned>(&self) -> Result<T> {
        self.figment.extract().map_err(|error| {
            let name = self.name_of(&error.path);
            match &error.kind {
                Kind::UnknownField(key, known) => {
                    let likeness = |other: &str| strsim::jaro_winkler(&key.to_lowercase(), other);
                    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or(&"");
                    anyhow!("{name} is not a setting. The nearest is `{nearest}`.{}", table_hint(key, &error.path))
                }
                Kind::InvalidType(_, expected) | Kind::InvalidValue(_, expected) => {
                    anyhow!("{name} must be {}", in_plain_words(expected))
                }
                Kind::UnknownVariant(_, known) => anyhow!("{name} must be one of {}", known.join(", ")),
                kind => anyhow!("{name}: {kind}"),
            }
        })
    }

    /// A dotted key as the user wrote it: a flag, a variable, or a line of the file.
    pub fn name(&self, key: &str) -> String {
        self.name_of(&key.split('.').collect::<Vec<_>>())
    }

    pub fn name_of(&self, path: &[impl AsRef<str>]) -> String {
        let key = path.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(".");
        let (None, Some((file, document))) = (self.overrides.get(&key), &self.file) else {
            return self.overrides.get(&key).cloned().unwrap_or(key);
        };
        let (mut item, mut offset) = (document.as_item(), 0);
        for part in path {
            let Some((key, inner)) = item.as_table_like().and_then(|table| table.get_key_value(part.as_ref())) else {
                break;
            };
            (item, offset) = (inner, key.span().map_or(offset, |span| span.start));
        }
        format!("{}: `{key}`", place(file, document.raw(), offset))
    }

    pub fn file(&self) -> Option<PathBuf> {
        self.file.as_ref().and_then(|(path, _)| std::path::absolute(path).ok())
    }

    pub fn file_has(&self, path: &[&str]) -> bool {
        let root = self.file.as_ref().map(|(_, document)| document.as_item());
        root.and_then(|root| path.iter().try_fold(root, |item, part| item.get(*part))).is_some()
    }

    pub fn beside_file(&self, name: &str) -> Option<PathBuf> {
        std::path::absolute(self.file.as_ref()?.0.with_file_name(name)).ok()
    }

    /// Makes a path absolute: `~` is the home folder, and a path in the file is relative to the file.
    pub fn path(&self, key: &str, path: &Path) -> Result<PathBuf> {
        let file = self.file.as_ref().filter(|_| !self.overrides.contains_key(key));
        let path = match (path.strip_prefix("~"), file) {
            (Ok(rest), _) => std::env::home_dir().context("There is no home folder for `~`")?.join(rest),
            (_, Some((file, _))) => file.with_file_name("").join(path),
            (_, None) => path.into(),
        };
        std::path::absolute(path).with_context(|| format!("{} is not a path", self.name(key)))
    }

    fn add_file(&mut self, path: PathBuf) -> Result<()> {
        let document = read_toml(&path)?;
        self.figment = Figment::from(Toml::string(document.raw()));
        self.file = Some((path, document));
        Ok(())
    }

    /// Figment's own reader would turn a token of digits into a number.
    fn add_environment(&mut self) -> Result<()> {
        for key in TEXT_KEYS {
            self.add_variable(key, key, Value::String)?;
        }
        for (limit, _) in json!(Limits::default()).as_object().into_iter().flatten() {
            let number = |text: String| text.parse().map_or(Value::String(text), Value::Number);
            self.add_variable(limit, &format!("limits.{limit}"), number)?;
        }
        for access in ["read", "write"] {
            let folders = |text: String| json!(text.split(':').filter(|path| !path.is_empty()).collect::<Vec<_>>());
            self.add_variable(&format!("sandbox_{access}"), &format!("sandbox.{access}"), folders)?;
        }
        let switch = |text: String| text.parse().map_or(Value::String(text), Value::Bool);
        self.add_variable("sandbox_namespaces", "sandbox.namespaces", switch)
    }

    fn add_variable(&mut self, name: &str, key: &str, parse: impl Fn(String) -> Value) -> Result<()> {
        let name = format!("MIDCOURSE_{}", name.to_uppercase());
        if let Some(text) = self.variable(&name)? {
            self.set(key, parse(text), name);
        }
        Ok(())
    }

    fn add_flags(&mut self, flags: &Flags) -> Result<()> {
        let given = [
            ("data_dir", serde_json::to_value(&flags.location.data_dir).context("--data-dir")?),
            ("model", json!(flags.model)),
            ("model_url", json!(flags.model_url)),
            ("model_api", json!(flags.model_api)),
        ];
        for (key, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            self.set(key, value, format!("--{}", key.replace('_', "-")));
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: Value, origin: String) {
        self.figment = std::mem::take(&mut self.figment).merge(Serialized::default(key, value));
        self.overrides.insert(key.into(), origin);
    }
}

/// An error quotes nothing of the file, which can hold a key.
pub fn read_toml(path: &Path) -> Result<ImDocument<String>> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("Cannot read the configuration file {} as UTF-8 text", path.display()))?;
    ImDocument::parse(text.clone()).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        anyhow!("{}: not valid TOML: {}", place(path, &text, offset), error.message().replace('\n', ", "))
    })
}

fn place(file: &Path, text: &str, offset: usize) -> String {
    let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    format!("{}, line {line}", file.display())
}

/// A right key in the wrong table is the easiest mistake to make in TOML.
fn table_hint(key: &str, path: &[String]) -> String {
    if json!(Limits::default()).get(key).is_some() {
        format!(" `{key}` belongs under [limits].")
    } else if path.len() > 1 && TEXT_KEYS.contains(&key) {
        format!(" `{key}` belongs above the first table.")
    } else {
        String::new()
    }
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "f64" => "a number",
        "u32" => "a whole number from 1 to 4294967295",
        "u64" | "usize" => "a whole number above 0",
        "a string" | "path string" => "text in quotes",
        "a sequence" => "a list",
        "a boolean" => "true or false",
        table if table == "a map" || table.starts_with("struct ") => "a table",
        other => other,
    }
}
