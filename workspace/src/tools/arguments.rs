//! Describes a tool's arguments to a model, and reads them as models really send them.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::value::MapDeserializer;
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

/// Reads a call's arguments. No text means `{}`, a null is an argument left out, and a number, a boolean or a list
/// may come inside a string. The error tells a model what to fix.
pub fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
    let arguments: Option<Map<String, Value>> = match arguments.trim() {
        "" => None,
        text => {
            serde_json::from_str(text).map_err(|error| format!("The arguments must be one JSON object: {error}"))?
        }
    };
    let given = arguments.into_iter().flatten().filter(|(_, value)| !value.is_null());
    let named = given.map(|(name, value)| (name.clone(), Argument { name, value }));
    T::deserialize(MapDeserializer::new(named)).map_err(|error: Error| format!("Invalid arguments: {error}"))
}

/// One argument, which takes the type that is asked of it where it can, and names itself in errors.
struct Argument {
    name: String,
    value: Value,
}

impl Argument {
    fn read<T>(self, read: impl FnOnce(Value) -> Result<T, Error>) -> Result<T, Error> {
        read(self.value).map_err(|error| Error::custom(format!("`{}`: {error}", self.name)))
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

    unquote! {
        deserialize_bool deserialize_i32 deserialize_i64 deserialize_u32 deserialize_u64 deserialize_f64 deserialize_seq
    }

    forward_to_deserialize_any! {
        i8 i16 u8 u16 f32 char str string bytes byte_buf unit unit_struct tuple tuple_struct map struct identifier
        ignored_any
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
            (r#"{"count": null, "unknown": 1}"#, Sample::default()),
            (r#"{"count": "12", "all": "true"}"#, Sample { count: Some(12), all: Some(true), ..Sample::default() }),
            (r#"{"count": 12.0}"#, Sample { count: Some(12), ..Sample::default() }),
            (r#"{"title": "12"}"#, Sample { title: Some("12".into()), ..Sample::default() }),
            (r#"{"until": "any"}"#, Sample { until: Some(Until::Any), ..Sample::default() }),
        ] {
            assert_eq!(parse(arguments), Ok(expected), "{arguments}");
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
