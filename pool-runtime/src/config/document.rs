//! Sorts a file's tree into layers of known keys.

use std::collections::BTreeMap;

use super::keys::{self, KeyInfo, Table};
use super::layer::Written;
use super::placeholder::{self, Failure};
use super::tree::{Content, Name, Node};
use super::values::Shape;
use super::{Layer, Origin, Problem, Problems, Variables, fold, suggest};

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
    pub fn read(root: Node, variables: &Variables, problems: &mut Problems) -> Self {
        let mut profiles = BTreeMap::new();
        let is_blank = matches!(root.content, Content::Empty);
        let base = Section::read(root, Some(&mut profiles), variables, problems);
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
        variables: &Variables,
        problems: &mut Problems,
    ) -> Self {
        let mut section = Self::default();
        let mut seen = BTreeMap::new();
        for (mut name, mut node) in entries(node, "a key such as `pools:`", problems) {
            let key = fold(&name.text);
            if let Some(first) = seen.insert(key.clone(), name.origin.clone()) {
                let message = format!("`{}` is set twice", name.text);
                problems.refuse(&[&first, &name.origin], message, "keep one of them");
            }
            match (key.as_str(), &mut profiles) {
                ("defaults", _) => {
                    section.defaults = read_entry(node, keys::POOL, variables, problems)
                }
                ("pools", _) => section.pools = read_named(node, keys::POOL, variables, problems),
                ("schedules", _) => {
                    section.schedules = read_named(node, keys::SCHEDULE, variables, problems)
                }
                ("profiles", Some(profiles)) => {
                    let named =
                        entries(node, "profiles by name, as in `prod:`", problems).into_iter();
                    profiles.extend(named.map(|(name, node)| {
                        (
                            name.text.clone(),
                            Self::read(node, None, variables, problems).of_profile(&name.text),
                        )
                    }));
                }
                // A place for anchors, as in Docker Compose, and the schema's address.
                _ if name.text.starts_with("x-") || name.text == "$schema" => {}
                _ => {
                    if key.starts_with("admin") {
                        name.origin.conceal();
                        node.conceal();
                    }
                    let others = &PARTS[..if profiles.is_some() { 4 } else { 3 }];
                    let mut reader = Reader {
                        layer: &mut section.top,
                        table: keys::TOP,
                        others,
                        variables,
                        problems,
                    };
                    reader.read(&name.text, &name.origin, node);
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
        Content::Text(text) => {
            let help = match text.contains('\u{a0}') {
                true => "replace the no-break space with a plain one",
                false => "a key is followed by a colon and a space",
            };
            problems.refuse(&[&node.origin], format_args!("expected {expected}, found text"), help);
        }
        Content::List(_) => {
            let message = format!("expected {expected}, found a list");
            problems.refuse(&[&node.origin], message, "write keys without a leading `-`");
        }
    }
    Vec::new()
}

fn read_named(
    node: Node,
    table: Table,
    variables: &Variables,
    problems: &mut Problems,
) -> BTreeMap<String, Entry> {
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
            let message = format!("`{}` needs keys, not text", name.text);
            problems.refuse(&[&node.origin], message, help);
            continue;
        }
        let entry = Entry {
            origin: name.origin.clone(),
            layer: read_entry(node, table, variables, problems),
        };
        if let Some(first) = named.insert(name.text.clone(), entry) {
            let message = format!("`{}` is declared twice", name.text);
            problems.refuse(&[&first.origin, &name.origin], message, "keep one of them");
        }
    }
    named
}

fn read_entry(node: Node, table: Table, variables: &Variables, problems: &mut Problems) -> Layer {
    let mut layer = Layer::default();
    let example = keys::find(table, keys::CORE.info.path).unwrap_or(keys::EVERY.info);
    let expected = format!("keys such as `{}:`", example.path);
    for (name, node) in entries(node, &expected, problems) {
        Reader { layer: &mut layer, table, others: &[], variables, problems }.read(
            &name.text,
            &name.origin,
            node,
        );
    }
    layer
}

/// Puts the keys of one entry into its layer.
struct Reader<'a> {
    layer: &'a mut Layer,
    table: Table,
    /// What else may stand beside these keys.
    others: &'a [&'static str],
    variables: &'a Variables,
    problems: &'a mut Problems,
}

impl Reader<'_> {
    fn read(&mut self, path: &str, at: &Origin, node: Node) {
        let members = self.table.iter().map(|key| key.split());
        let members =
            members.filter(|(group, _)| !path.is_empty() && group.eq_ignore_ascii_case(path));
        let is_group = members.clone().next().is_some();
        let (place, message, help) = match (keys::find(self.table, path), node.content) {
            (_, Content::Map(entries)) if is_group => {
                for (name, node) in entries {
                    self.read(&format!("{path}.{}", name.text), &name.origin, node);
                }
                return;
            }
            (_, Content::Empty) if is_group => return,
            (Some(key), Content::Empty) => return self.set(key, "", at),
            (Some(key), Content::Text(text)) => return self.set(key, &text, &node.origin),
            (Some(key), Content::List(items))
                if let (Shape::List, Some(text)) = (key.shape, joined(&items)) =>
            {
                return self.set(key, if text.is_empty() { "none" } else { &text }, &node.origin);
            }
            (Some(key), _) => {
                let help = "text that starts with `{` or `[` needs quotes".to_owned();
                (&node.origin, format!("`{}` takes a single value", key.path), help)
            }
            (None, _) if is_group => {
                let is_pool = keys::find(self.table, keys::CORE.info.path).is_some();
                let count =
                    if is_pool { "; for a number of threads, use `core` and `max`" } else { "" };
                let help = suggest::choices("", "keys", members.map(|(_, name)| name));
                (at, format!("`{path}` holds keys of its own{count}"), help)
            }
            (None, content) => (at, format!("unknown key `{path}`"), self.help_for(path, &content)),
        };
        self.layer.flawed = true;
        self.problems.refuse(&[place], message, help);
    }

    fn set(&mut self, key: KeyInfo, text: &str, origin: &Origin) {
        let problem = match placeholder::expand(text, self.variables) {
            // As a template leaves it when its variable is not set.
            Ok(text) if text.trim().is_empty() => {
                Problem::new(format_args!("`{}` is empty", key.path))
                    .help("give it a value, or remove it")
            }
            Ok(text) => return self.layer.set(key, &text, origin, self.problems),
            Err(Failure::Unset(problem)) => {
                let written = Written { value: Err(problem), origin: origin.clone() };
                return self.layer.set_once(key, written, self.problems);
            }
            Err(Failure::Malformed(problem)) => {
                Problem::new(format_args!("`{}`: {problem}", key.path))
            }
        };
        self.layer.flawed = true;
        self.problems.add(problem.at(origin));
    }

    fn help_for(&self, path: &str, content: &Content) -> String {
        let is_pool_key = |(name, _): &(Name, _)| keys::find(keys::POOL, &name.text).is_some();
        let is_pool = matches!(content, Content::Map(keys) if keys.iter().any(is_pool_key));
        if self.problems.is_full() {
            String::new()
        } else if is_pool && !self.others.is_empty() && suggest::nearest(path, PARTS).is_none() {
            format!("if `{path}` is a pool, put it under `pools:`")
        } else {
            keys::help_for(self.table, path, self.others)
        }
    }
}

fn joined(items: &[Node]) -> Option<String> {
    let texts = items.iter().map(|item| {
        if let Content::Text(text) = &item.content { Some(text.as_str()) } else { None }
    });
    Some(texts.collect::<Option<Vec<_>>>()?.join(","))
}
