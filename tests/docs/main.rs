//! The manual's YAML loads, and its reference is complete.

use std::fs;
use std::path::Path;

use pool_runtime::Registry;
use serde_json::Value;

fn pages() -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .chain([root.join("README.md")]);
    pages.map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn every_yaml_example_loads_under_each_of_its_profiles() {
    let pages = pages();
    let blocks = pages
        .iter()
        .flat_map(|page| page.split("```yaml\n").skip(1))
        .map(|rest| rest.split("```").next().unwrap());
    let blocks: Vec<_> = blocks.chain([include_str!("../../pools.yaml")]).collect();
    assert!(blocks.len() > 5);
    for text in blocks {
        let profile = if text.contains("  prod:") { "prod" } else { "" };
        for profile in ["", profile] {
            let registry = Registry::builder()
                .yaml(text)
                .env("POOLS_PROFILE", profile)
                .env("POOLS_ADMIN__TOKEN", "a-token-for-the-docs")
                .build();
            let needs_feature = |error: &pool_runtime::ConfigError| {
                !cfg!(feature = "full") && error.to_string().contains("feature `admin`")
            };
            assert!(registry.as_ref().err().is_none_or(needs_feature), "{text}\n{registry:?}");
        }
    }
}

#[test]
fn the_reference_has_every_key_of_the_schema() {
    fn paths(prefix: &str, schema: &Value) -> Vec<String> {
        let long = schema["anyOf"].get(1).unwrap_or(schema);
        let Some(properties) = long["properties"].as_object() else {
            return vec![prefix.trim_end_matches('.').to_owned()];
        };
        properties
            .iter()
            .flat_map(|(name, schema)| paths(&format!("{prefix}{name}."), schema))
            .collect()
    }
    let schema: Value = serde_json::from_str(include_str!("../../docs/pools.schema.json")).unwrap();
    let keys = [&schema, &schema["definitions"]["pool"], &schema["definitions"]["schedule"]]
        .map(|schema| paths("", schema))
        .concat();
    assert!(keys.len() > 40);
    for key in keys {
        assert!(include_str!("../../docs/configuration.md").contains(&format!("`{key}`")), "{key}");
    }
}
