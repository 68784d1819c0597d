//! Gives an MCP tool's arguments the types that its schema asks for. Models often send other types inside a string.

use serde_json::{Map, Value};

/// References and combinations followed for one value. A schema can refer to itself.
const MAX_ALTERNATIVES: usize = 64;

/// A string stays one wherever the schema allows that, or does not say.
pub(crate) fn convert(arguments: &mut Map<String, Value>, schema: &Value) {
    convert_properties(arguments, &[schema], schema);
}

fn convert_properties(object: &mut Map<String, Value>, schemas: &[&Value], root: &Value) {
    for (name, value) in object {
        let of_property = schemas.iter().filter_map(|schema| {
            schema["properties"]
                .get(name)
                .or_else(|| schema.get("additionalProperties").filter(|rest| rest.is_object()))
        });
        convert_value(value, of_property.collect(), root);
    }
}

fn convert_value(value: &mut Value, schemas: Vec<&Value>, root: &Value) {
    let schemas = alternatives(schemas, root);
    let allows = |kind: &str| schemas.iter().any(|schema| allows_type(schema, kind));
    if let Some(inner) = value.as_str().filter(|_| !allows("string")).and_then(|text| serde_json::from_str(text).ok()) {
        let is_asked_for = match &inner {
            Value::Number(number) => allows("number") || (!number.is_f64() && allows("integer")),
            Value::Bool(_) => allows("boolean"),
            Value::Array(_) => allows("array"),
            Value::Object(_) => allows("object"),
            Value::Null | Value::String(_) => false,
        };
        if is_asked_for {
            *value = inner;
        }
    }
    match value {
        Value::Object(object) => convert_properties(object, &schemas, root),
        Value::Array(items) => {
            for item in items {
                convert_value(item, schemas.iter().filter_map(|schema| schema.get("items")).collect(), root);
            }
        }
        _ => {}
    }
}

/// The schemas, with those that they refer to or combine.
fn alternatives<'a>(mut schemas: Vec<&'a Value>, root: &'a Value) -> Vec<&'a Value> {
    for index in 0..MAX_ALTERNATIVES {
        let Some(schema) = schemas.get(index).copied() else { break };
        schemas.extend(schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?)));
        schemas.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten());
        schemas.truncate(MAX_ALTERNATIVES);
    }
    schemas
}

fn allows_type(schema: &Value, kind: &str) -> bool {
    let mut listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|each| each == kind),
        Value::Null => kind == "string" && listed.any(Value::is_string),
        only => only == kind,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_string_becomes_the_type_that_the_schema_asks_for_and_no_other() {
        let integer = json!({"type": "integer"});
        for (property, sent, expected) in [
            (integer.clone(), json!("12"), json!(12)),
            (integer.clone(), json!("1.5"), json!("1.5")),
            (integer.clone(), json!("many"), json!("many")),
            (json!({"type": ["number", "null"]}), json!("1.5"), json!(1.5)),
            (json!({"anyOf": [{"type": "boolean"}, {"type": "null"}]}), json!("true"), json!(true)),
            (json!({"type": "array", "items": integer}), json!(r#"["1", 2]"#), json!([1, 2])),
            (json!({"$ref": "#/$defs/node"}), json!(r#"{"next": {"size": "3"}}"#), json!({"next": {"size": 3}})),
            (json!({"type": "string"}), json!("007"), json!("007")),
            (json!({"type": ["integer", "string"]}), json!("12"), json!("12")),
            (json!({"oneOf": [integer, {"enum": ["1"]}]}), json!("1"), json!("1")),
            (json!({}), json!("12"), json!("12")),
            (json!({"$ref": "#/properties/value"}), json!("12"), json!("12")),
        ] {
            let node = json!({"type": "object", "properties": {"size": integer, "next": {"$ref": "#/$defs/node"}}});
            let schema = json!({"properties": {"value": property}, "$defs": {"node": node}});
            let mut arguments = Map::from_iter([("value".into(), sent)]);
            convert(&mut arguments, &schema);
            assert_eq!(arguments["value"], expected, "{property}");
        }
    }
}
