//! A JSON Schema of `pools.yaml`, for editors. It describes the plain spelling of each value;
//! the loader accepts more.

use serde_json::{Map, Value, json};

use super::keys::{self, KeyInfo, Keys, PoolKeys, ScheduleKeys, TopKeys};
use super::values::Shape;

pub(crate) fn schema() -> Value {
    let named = |definition| json!({ "type": ["object", "null"], "additionalProperties": { "$ref": definition } });
    let mut section = properties::<TopKeys>();
    section.insert("defaults".into(), json!({ "$ref": "#/definitions/pool" }));
    section.insert("pools".into(), named("#/definitions/pool"));
    section.insert("schedules".into(), named("#/definitions/schedule"));
    let profile = object(section.clone());
    section.insert("profiles".into(), named("#/definitions/profile"));
    section.insert("$schema".into(), json!({ "type": "string" }));
    let mut schema = object(section);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("pools.yaml");
    schema["patternProperties"] = json!({ "^x-": {} });
    schema["definitions"] = json!({
        "pool": object(properties::<PoolKeys>()),
        "schedule": object(properties::<ScheduleKeys>()),
        "profile": profile,
    });
    schema
}

fn object(properties: Map<String, Value>) -> Value {
    json!({ "type": ["object", "null"], "properties": properties, "additionalProperties": false })
}

fn properties<K: Keys>() -> Map<String, Value> {
    let table = K::default().shown();
    let members = |group| {
        let members = table.iter().filter(move |(key, _)| key.split().0 == group);
        members
            .map(|(key, default)| (key.split().1.to_owned(), value(key, default)))
            .collect::<Map<_, _>>()
    };
    let mut properties = members("");
    for group in table.iter().map(|(key, _)| key.split().0).filter(|group| !group.is_empty()) {
        let members = members(group);
        let short = keys::SHORTHANDS.iter().find(|(name, _)| *name == group);
        let short = short.map(|(_, key)| members[key.split().1].clone());
        let long = object(members);
        properties.insert(
            group.to_owned(),
            short.map_or_else(|| long.clone(), |short| json!({ "anyOf": [short, long] })),
        );
    }
    properties
}

fn value(key: &KeyInfo, default: &Option<String>) -> Value {
    let placeholder = json!({ "type": "string", "pattern": "\\$\\{" });
    let mut value = match key.shape {
        Shape::Boolean => json!({ "anyOf": [{ "type": "boolean" }, placeholder] }),
        Shape::Scalar => json!({ "type": ["string", "integer"] }),
        Shape::Duration => json!({ "type": "string", "examples": ["500ms", "30s", "5m"] }),
        Shape::OneOf(names) => json!({ "anyOf": [{ "enum": names() }, placeholder] }),
        Shape::Like(names) => json!({ "anyOf": [{ "enum": names() }, { "type": "string" }] }),
        Shape::List => {
            json!({ "type": ["array", "string", "integer"], "items": { "type": ["string", "integer"] } })
        }
    };
    let default = default.as_ref().map(|text| format!(" Default: `{text}`."));
    value["description"] = json!(key.doc.to_owned() + &default.unwrap_or_default());
    value
}
