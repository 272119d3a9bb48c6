//! Sorts a file's tree into layers of known keys.

use std::collections::BTreeMap;

use super::keys::{self, Shape, Table};
use super::tree::{Content, Name, Node};
use super::{Layer, Origin, Problem, Problems, fold, suggest};

const MAX_POOLS: usize = 10_000;
const LONGEST_NAME: usize = 64;
const PARTS: [&str; 4] = ["pools", "defaults", "schedules", "profiles"];

/// An entry, and where it is named.
#[derive(Clone)]
pub(super) struct Entry {
    pub origin: Origin,
    pub layer: Layer,
}

/// What a file, one of its profiles or the environment says.
#[derive(Clone, Default)]
pub(super) struct Section {
    pub top: Layer,
    pub defaults: Layer,
    pub pools: BTreeMap<String, Entry>,
    pub schedules: BTreeMap<String, Entry>,
}

#[derive(Default)]
pub(super) struct Document {
    pub base: Section,
    pub profiles: BTreeMap<String, Section>,
    /// Whether it says nothing at all.
    pub is_blank: bool,
}

impl Document {
    pub fn read(root: Node, problems: &mut Problems) -> Self {
        let mut profiles = BTreeMap::new();
        let is_blank = matches!(root.content, Content::Empty);
        let base = Section::read(root, Some(&mut profiles), problems);
        Self { base, profiles, is_blank }
    }
}

impl Section {
    fn of_profile(mut self, name: &str) -> Self {
        let entries = self
            .pools
            .values_mut()
            .chain(self.schedules.values_mut())
            .map(|entry| &mut entry.layer);
        entries
            .chain([&mut self.top, &mut self.defaults])
            .for_each(|layer| layer.profile = Some(name.to_owned()));
        self
    }

    fn read(
        node: Node,
        mut profiles: Option<&mut BTreeMap<String, Self>>,
        problems: &mut Problems,
    ) -> Self {
        let mut section = Self::default();
        let mut seen = BTreeMap::new();
        for (name, mut node) in entries(node, "a key such as `pools:`", problems) {
            let key = fold(&name.text);
            if let Some(first) = seen.insert(key.clone(), name.origin.clone()) {
                problems.add(
                    Problem::new(format_args!("`{}` is set twice", name.text))
                        .at(&first)
                        .at(&name.origin),
                );
            }
            match (key.as_str(), &mut profiles) {
                ("defaults", _) => section.defaults = read_entry(node, keys::POOL, problems),
                ("pools", _) => section.pools = read_named(node, keys::POOL, problems),
                ("schedules", _) => section.schedules = read_named(node, keys::SCHEDULE, problems),
                ("profiles", Some(profiles)) => {
                    let named =
                        entries(node, "profiles by name, as in `prod:`", problems).into_iter();
                    profiles.extend(named.map(|(name, node)| {
                        (name.text.clone(), Self::read(node, None, problems).of_profile(&name.text))
                    }));
                }
                // A place for anchors, as in Docker Compose, and the schema's address.
                _ if name.text.starts_with("x-") || name.text == "$schema" => {}
                _ => {
                    if key == "admin" {
                        node.conceal();
                    }
                    let others = &PARTS[..if profiles.is_some() { 4 } else { 3 }];
                    read_key(
                        &mut section.top,
                        keys::TOP,
                        others,
                        &name.text,
                        &name.origin,
                        node,
                        problems,
                    );
                }
            }
        }
        if section.pools.len() > MAX_POOLS {
            problems.add(Problem::new(format_args!(
                "{} pools are over the limit of {MAX_POOLS}",
                section.pools.len()
            )));
            section.pools.clear();
        }
        section.pools.retain(|name, entry| {
            check_name(name).map_err(|it| problems.add(it.at(&entry.origin))).is_ok()
        });
        section
    }
}

/// Names that would be ambiguous in the name of a variable.
fn reserved() -> impl Iterator<Item = &'static str> {
    let top = keys::TOP.iter().filter_map(|key| key.path.split('.').next());
    PARTS.into_iter().chain(keys::SELECTORS).chain(top)
}

pub(super) fn check_name(name: &str) -> Result<(), Problem> {
    if name.is_empty()
        || name.trim() != name
        || name.chars().count() > LONGEST_NAME
        || name.contains(char::is_control)
    {
        let help = format!(
            "a name has 1 to {LONGEST_NAME} characters, no control characters, and no space at either end"
        );
        Err(Problem::new(format_args!("`{name}` cannot name a pool")).help(help))
    } else if reserved().any(|reserved| fold(reserved) == fold(name)) {
        let help = format!(
            "rename the pool or, if the top-level `{name}` was meant, take it out of `pools`"
        );
        Err(Problem::new(format_args!("`{name}` is reserved, and cannot name a pool")).help(help))
    } else {
        Ok(())
    }
}

fn entries(node: Node, expected: &str, problems: &mut Problems) -> Vec<(Name, Node)> {
    match node.content {
        Content::Map(entries) => return entries,
        Content::Empty => {}
        Content::Text(text) => problems.add(
            Problem::new(format_args!("expected {expected}, found text")).at(&node.origin).help(
                if text.contains('\u{a0}') {
                    "replace the no-break space with a plain one"
                } else {
                    "a key is followed by a colon and a space"
                },
            ),
        ),
        Content::List(_) => problems.add(
            Problem::new(format_args!("expected {expected}, found a list"))
                .at(&node.origin)
                .help("write keys without a leading `-`"),
        ),
    }
    Vec::new()
}

fn read_named(node: Node, table: Table, problems: &mut Problems) -> BTreeMap<String, Entry> {
    let mut named = BTreeMap::new();
    for (name, node) in entries(node, "entries by name", problems) {
        if let Content::Text(text) = &node.content {
            let help = match keys::find(table, &name.text) {
                Some(_) => "indent this line further, to put it under the name above",
                None if super::values::boolean(text).is_ok()
                    && keys::find(table, "enabled").is_some() =>
                {
                    "write it as `{ enabled: false }`"
                }
                None => "write keys under the name, each followed by a colon and a space",
            };
            problems.add(
                Problem::new(format_args!("`{}` needs keys, not text", name.text))
                    .at(&node.origin)
                    .help(help),
            );
            continue;
        }
        let entry = Entry { origin: name.origin.clone(), layer: read_entry(node, table, problems) };
        if let Some(first) = named.insert(name.text.clone(), entry) {
            problems.add(
                Problem::new(format_args!("`{}` is declared twice", name.text))
                    .at(&first.origin)
                    .at(&name.origin),
            );
        }
    }
    named
}

fn read_entry(node: Node, table: Table, problems: &mut Problems) -> Layer {
    let mut layer = Layer::default();
    let example = keys::find(table, keys::CORE.info.path).unwrap_or(keys::EVERY.info);
    let expected = format!("keys such as `{}:`", example.path);
    for (name, node) in entries(node, &expected, problems) {
        read_key(&mut layer, table, &[], &name.text, &name.origin, node, problems);
    }
    layer
}

fn read_key(
    layer: &mut Layer,
    table: Table,
    others: &[&'static str],
    path: &str,
    at: &Origin,
    node: Node,
    problems: &mut Problems,
) {
    let is_group =
        || table.iter().any(|key| !path.is_empty() && key.split().0.eq_ignore_ascii_case(path));
    let key = keys::find(table, path);
    let problem = match (key, node.content) {
        (_, Content::Map(entries)) if is_group() => {
            for (name, node) in entries {
                read_key(
                    layer,
                    table,
                    others,
                    &format!("{path}.{}", name.text),
                    &name.origin,
                    node,
                    problems,
                );
            }
            return;
        }
        (_, Content::Empty) if is_group() => return,
        // As a template leaves it when its variable is not set.
        (Some(key), Content::Empty) => Problem::new(format_args!("`{}` is empty", key.path))
            .at(at)
            .help("give it a value, or remove it"),
        (Some(key), Content::Text(text)) if text.trim().is_empty() => {
            Problem::new(format_args!("`{}` is empty", key.path))
                .at(&node.origin)
                .help("give it a value, or remove it")
        }
        (Some(key), Content::Text(text)) => return layer.set(key, &text, &node.origin, problems),
        (Some(key), Content::List(items))
            if let (Shape::List, Some(text)) = (key.shape, joined(&items)) =>
        {
            return layer.set(key, &text, &node.origin, problems);
        }
        (Some(key), _) => Problem::new(format_args!("`{}` takes a single value", key.path))
            .at(&node.origin)
            .help("text that starts with `{` or `[` needs quotes"),
        (None, _) if is_group() => {
            let names = table
                .iter()
                .map(|key| key.split())
                .filter(|(group, _)| group.eq_ignore_ascii_case(path));
            let help = suggest::choices("", "keys", names.map(|(_, name)| name));
            let count = if keys::find(table, keys::CORE.info.path).is_some() {
                "; for a number of threads, use `core` and `max`"
            } else {
                ""
            };
            Problem::new(format_args!("`{path}` holds keys of its own{count}")).at(at).help(help)
        }
        (None, _) if problems.is_full() => {
            Problem::new(format_args!("unknown key `{path}`")).at(at)
        }
        (None, content) => {
            let is_pool = matches!(&content, Content::Map(keys) if keys.iter().any(|(it, _)| keys::find(keys::POOL, &it.text).is_some()));
            let help = if is_pool && !others.is_empty() && suggest::nearest(path, PARTS).is_none() {
                format!("if `{path}` is a pool, put it under `pools:`")
            } else {
                keys::help_for(table, path, others)
            };
            Problem::new(format_args!("unknown key `{path}`")).at(at).help(help)
        }
    };
    layer.flawed = true;
    problems.add(problem);
}

fn joined(items: &[Node]) -> Option<String> {
    let texts = items.iter().map(|item| {
        if let Content::Text(text) = &item.content { Some(text.as_str()) } else { None }
    });
    Some(texts.collect::<Option<Vec<_>>>()?.join(","))
}
