//! Describes a tool's arguments to a model, and reads them as models really send them.

mod names;

use protocol::text::excerpt;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::{Error, Map, Value, json};

/// A lean inline schema that every provider accepts.
pub fn schema<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.to_value()
}

/// Leaves out what some provider refuses. An optional argument is simply not `required`.
fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(choices)) = schema.remove("anyOf") {
        let choice = choices.into_iter().find(|choice| choice["type"] != "null");
        for (key, value) in choice.iter().filter_map(Value::as_object).flatten() {
            schema.entry(key).or_insert(value.clone());
        }
    }
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let names = variants.iter().flat_map(|variant| match &variant["enum"] {
            Value::Array(names) => names.as_slice(),
            _ => std::slice::from_ref(&variant["const"]),
        });
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), names.cloned().collect());
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        let kind = types.iter().find(|kind| *kind != "null").cloned();
        schema.insert("type".into(), kind.unwrap_or_default());
    }
    if let Some(Value::Array(names)) = schema.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    schema.retain(|key, value| !matches!(key.as_str(), "title" | "format") && !value.is_null());
}

/// An error can quote a value of any length.
const MAX_ERROR_BYTES: usize = 2_000;

/// Reads a call's arguments into a struct, and drops none in silence.
///
/// A synonym is understood, and a remark or an argument without a value is passed over. Any other name that the struct
/// lacks is refused, in nested objects too. serde does not tell the names of a struct with a flattened field, so none
/// may have one. No text means `{}`, and a number, a boolean or a list may come inside a string. The error tells a
/// model what to fix.
pub fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
    T::deserialize(Argument::unnamed(object(arguments)?.into()))
        .map_err(|error| excerpt(&format!("Invalid arguments, so the call did not run: {error}"), MAX_ERROR_BYTES))
}

/// A call's arguments as they were sent.
pub fn object(arguments: &str) -> Result<Map<String, Value>, String> {
    if arguments.trim().is_empty() {
        return Ok(Map::new());
    }
    let parsed = serde_json::from_str::<Option<_>>(arguments);
    parsed.map(Option::unwrap_or_default).map_err(|error| format!("The arguments must be one JSON object: {error}"))
}

/// Gives each argument the name that it has in `schema`, for those who know no synonyms: summaries, approvals and
/// executors. Returns whether it changed any.
pub fn use_real_names(arguments: &mut Value, schema: &Value) -> bool {
    let Some((arguments, properties)) = arguments.as_object_mut().zip(schema["properties"].as_object()) else {
        return false;
    };
    let fields: Vec<_> = properties.keys().map(String::as_str).collect();
    if arguments.keys().all(|name| names::real(name, &fields).is_none_or(|real| real == name)) {
        return false;
    }
    let given = std::mem::take(arguments).into_iter().filter(|(_, value)| !value.is_null());
    arguments.extend(given.map(|(name, value)| (names::real(&name, &fields).map_or(name, Into::into), value)));
    true
}

/// One value, which takes the type that is asked of it where it can, and names itself in errors.
struct Argument {
    /// Absent for the whole call, and for an item of a list.
    name: Option<String>,
    value: Value,
}

impl Argument {
    fn unnamed(value: Value) -> Self {
        Self { name: None, value }
    }

    fn read<T>(self, read: impl FnOnce(Value) -> Result<T, Error>) -> Result<T, Error> {
        read(self.value).map_err(|error| match self.name {
            Some(name) => Error::custom(format!("`{name}`: {error}")),
            None => error,
        })
    }

    fn unquoted(mut self) -> Self {
        if let Some(inner) = self.value.as_str().and_then(|text| serde_json::from_str(text).ok()) {
            self.value = inner;
        }
        if let Some(whole) = self.value.as_f64().filter(|number| self.value.is_f64() && number.fract() == 0.0) {
            self.value = (whole as i64).into();
        }
        self
    }
}

macro_rules! unquote {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.unquoted().deserialize_any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Argument {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.read(|value| value.deserialize_any(visitor))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.read(|value| value.deserialize_enum(name, variants, visitor))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.unquoted().read(|value| match value {
            Value::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Self::unnamed))),
            other => other.deserialize_any(visitor),
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.read(|value| {
            let Value::Object(given) = value else { return value.deserialize_any(visitor) };
            let resolved = names::resolve(given, fields).map_err(Error::custom)?.into_iter();
            let named = resolved.map(|(name, value)| (name.clone(), Self { name: Some(name), value }));
            visitor.visit_map(MapDeserializer::new(named))
        })
    }

    unquote! { deserialize_bool deserialize_i32 deserialize_i64 deserialize_u32 deserialize_u64 deserialize_f64 }

    forward_to_deserialize_any! {
        i8 i16 u8 u16 f32 char str string bytes byte_buf unit unit_struct tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Argument {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    /// Not for the model.
    #[derive(Debug, Default, Deserialize, JsonSchema, PartialEq)]
    struct Sample {
        /// A name.
        title: Option<String>,
        count: Option<usize>,
        all: Option<bool>,
        until: Option<Until>,
    }

    #[derive(Debug, Deserialize, JsonSchema, PartialEq)]
    #[serde(rename_all = "lowercase")]
    enum Until {
        All,
        /// The first.
        Any,
    }

    #[test]
    fn arguments_are_read_as_models_send_them() {
        for (arguments, expected) in [
            (" ", Sample::default()),
            (r#"{"count": null, "unknown": null, "env": {}, "description": "Why"}"#, Sample::default()),
            (r#"{"count": "12", "all": "true"}"#, Sample { count: Some(12), all: Some(true), ..Sample::default() }),
            (r#"{"count": 12.0}"#, Sample { count: Some(12), ..Sample::default() }),
            (r#"{"title": "12"}"#, Sample { title: Some("12".into()), ..Sample::default() }),
            (r#"{"until": "any"}"#, Sample { until: Some(Until::Any), ..Sample::default() }),
        ] {
            assert_eq!(parse(arguments), Ok(expected), "{arguments}");
        }
    }

    #[derive(Debug, Default, Deserialize, JsonSchema, PartialEq)]
    #[serde(default)]
    struct Search {
        path: String,
        glob: String,
        ignore_case: bool,
        others: Vec<Sample>,
    }

    #[test]
    fn a_synonym_or_another_spelling_is_understood() {
        let expected = Search { path: "a".into(), glob: "*.rs".into(), ignore_case: true, others: Vec::new() };
        for text in [
            r#"{"file_path": "a", "include": "*.rs", "-i": true}"#,
            r#"{"filePath": "a", "path": null, "Glob": "*.rs", "ignoreCase": true}"#,
            r#"{"path": "a", "file": "a", "glob": "*.rs", "case-insensitive": true}"#,
        ] {
            assert_eq!(parse(text).as_ref(), Ok(&expected), "{text}");
            let mut renamed: Value = serde_json::from_str(text).unwrap();
            assert!(use_real_names(&mut renamed, &schema::<Search>()));
            assert_eq!(renamed, json!({"path": "a", "glob": "*.rs", "ignore_case": true}));
        }
    }

    #[test]
    fn any_other_argument_with_a_value_refuses_the_call_and_the_real_ones_are_listed() {
        let real = "The arguments are: `path`, `glob`, `ignore_case`, `others`.";
        for (arguments, expected) in [
            (r#"{"append": true}"#, format!("no argument `append`. {real}")),
            (r#"{"recursive": false}"#, format!("no argument `recursive`. {real}")),
            (r#"{"workdir": "web"}"#, format!("no argument `workdir`. {real}")),
            (
                r#"{"others": [{"size": 0}]}"#,
                "`others`: there is no argument `size`. The arguments are: `title`".into(),
            ),
            (r#"{"path": "a", "file": "b"}"#, "`path` is given twice".into()),
        ] {
            let error = parse::<Search>(arguments).unwrap_err();
            assert!(error.contains(&expected), "{arguments}: {error}");
        }
    }

    #[test]
    fn an_error_names_what_to_fix() {
        for (arguments, expected) in [
            ("[1]", "one JSON object"),
            (r#"{"count": "#, "one JSON object"),
            (r#"{"count": "many"}"#, "`count`"),
            (r#"{"count": -1}"#, "`count`"),
            (r#"{"until": "some"}"#, "`until`: unknown variant `some`, expected `all` or `any`"),
        ] {
            let error = parse::<Sample>(arguments).unwrap_err();
            assert!(error.contains(expected), "{arguments}: {error}");
        }
    }

    #[test]
    fn a_schema_has_no_references_formats_or_null_unions() {
        let properties = json!({
            "title": {"type": "string", "description": "A name."},
            "count": {"type": "integer", "minimum": 0},
            "all": {"type": "boolean"},
            "until": {"type": "string", "enum": ["all", "any"]},
        });
        assert_eq!(schema::<Sample>(), json!({"type": "object", "properties": properties}));
    }
}
