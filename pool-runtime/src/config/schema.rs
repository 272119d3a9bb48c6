//! A JSON Schema of `pools.yaml`, for editors. It describes the plain spelling of each value;
//! the loader accepts more.

use serde_json::{Map, Value, json};

use super::keys::{self, KeyInfo, Shape, Table};

pub(crate) fn schema() -> Value {
    let named = |definition| json!({ "type": ["object", "null"], "additionalProperties": { "$ref": definition } });
    let mut section = properties(keys::TOP);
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
        "pool": object(properties(keys::POOL)),
        "schedule": object(properties(keys::SCHEDULE)),
        "profile": profile,
    });
    schema
}

fn object(properties: Map<String, Value>) -> Value {
    json!({ "type": ["object", "null"], "properties": properties, "additionalProperties": false })
}

fn properties(table: Table) -> Map<String, Value> {
    let members = |group| {
        let members = table.iter().filter(move |key| key.split().0 == group);
        members.map(|key| (key.split().1.to_owned(), value(key))).collect::<Map<_, _>>()
    };
    let mut properties = members("");
    for group in table.iter().map(|key| key.split().0).filter(|group| !group.is_empty()) {
        let long = object(members(group));
        let short = keys::SHORTHANDS.iter().find(|(name, _)| *name == group);
        properties.insert(
            group.to_owned(),
            short.map_or_else(|| long.clone(), |(_, key)| json!({ "anyOf": [value(key), long] })),
        );
    }
    properties
}

fn value(key: &KeyInfo) -> Value {
    let mut value = match key.shape {
        Shape::Boolean => json!({ "type": "boolean" }),
        Shape::Scalar => json!({ "type": ["string", "integer"] }),
        Shape::Duration => json!({ "type": "string", "examples": ["500ms", "30s", "5m"] }),
        Shape::OneOf(names) => json!({ "enum": names() }),
        Shape::Like(names) => json!({ "anyOf": [{ "enum": names() }, { "type": "string" }] }),
        Shape::List => {
            json!({ "type": ["array", "string", "integer"], "items": { "type": ["string", "integer"] } })
        }
    };
    value["description"] = json!(key.doc);
    value
}
