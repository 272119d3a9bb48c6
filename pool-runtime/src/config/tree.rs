//! A configuration as maps, lists and text, each node with its origin.

use std::fmt;
use std::sync::Arc;

use figment::Figment;
use figment::value::{Dict, Value};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned, UserMessageFormatter};

use super::Problem;
use super::origin::{Origin, SourceText, Spot};

const MAX_DEPTH: usize = 16;
/// The most nodes in a file, counting those that its aliases expand to.
const MAX_NODES: usize = 500_000;

pub(super) struct Node {
    pub origin: Origin,
    pub content: Content,
}

pub(super) enum Content {
    Empty,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Name, Node)>),
}

pub(super) struct Name {
    pub text: String,
    pub origin: Origin,
}

impl Node {
    pub fn from_yaml(name: &str, text: &str) -> Result<Self, Problem> {
        let text = text.trim_start_matches('\u{feff}');
        let source = SourceText::new(name, text);
        // As pasted from a web page. The parser would take it for part of a key.
        if let Some(problem) = odd_indentation(text, &source, '\u{a0}', usize::MAX) {
            return Err(problem);
        }
        let options = serde_saphyr::options! {
            with_snippet: false,
            strict_booleans: true,
            duplicate_keys: DuplicateKeyPolicy::Error,
            budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, max_nodes: MAX_NODES, max_events: 2 * MAX_NODES, enforce_alias_anchor_ratio: false, max_merge_keys: MAX_NODES },
        };
        match serde_saphyr::from_str_with_options::<Option<Spanned<Raw>>>(text, options) {
            Ok(Some(root)) => Ok(Self::from_raw(root, text, &source)),
            Ok(None) => Ok(Self { origin: Origin::Code(name.to_owned()), content: Content::Empty }),
            Err(error) => Err(syntax_problem(&error, text, &source)),
        }
    }

    fn from_raw(raw: Spanned<Raw>, text: &str, source: &Arc<SourceText>) -> Self {
        let spot = spot(raw.defined, source);
        let node = |raw| Self::from_raw(raw, text, source);
        let content = match raw.value {
            Raw::Empty => Content::Empty,
            Raw::Text(text) => Content::Text(text),
            // As written, so that each key reads it by its own rules.
            Raw::Typed => Content::Text(
                spot.span.clone().and_then(|span| text.get(span)).unwrap_or_default().to_owned(),
            ),
            Raw::List(items) => Content::List(items.into_iter().map(node).collect()),
            Raw::Map(entries) => Content::Map(
                entries
                    .into_iter()
                    .map(|(key, value)| (node(key).into_name(), node(value)))
                    .collect(),
            ),
        };
        Self { origin: Origin::File(spot), content }
    }

    fn into_name(self) -> Name {
        let text = if let Content::Text(text) = self.content { text } else { String::new() };
        Name { text, origin: self.origin }
    }

    pub fn from_figment(figment: &Figment) -> Result<Self, Problem> {
        match figment.find_value("") {
            Err(error) if error.missing() => Ok(Self::from_value(Dict::new().into(), figment)),
            Ok(root) => Ok(Self::from_value(root, figment)),
            Err(error) => Err(Problem::new(error)),
        }
    }

    fn from_value(value: Value, figment: &Figment) -> Self {
        let origin = Origin::Code(figment.get_metadata(value.tag()).map_or_else(
            || "the figment".to_owned(),
            |it| {
                it.source
                    .as_ref()
                    .map_or_else(|| it.name.to_string(), |source| format!("{} {source}", it.name))
            },
        ));
        let node = |value| Self::from_value(value, figment);
        let entry = |(text, value)| {
            let node = node(value);
            (Name { text, origin: node.origin.clone() }, node)
        };
        let content = match value {
            Value::Empty(..) => Content::Empty,
            Value::Array(_, items) => Content::List(items.into_iter().map(node).collect()),
            Value::Dict(_, entries) if entries.is_empty() => Content::Empty,
            Value::Dict(_, entries) => Content::Map(entries.into_iter().map(entry).collect()),
            Value::String(_, text) => Content::Text(text),
            Value::Char(_, letter) => Content::Text(letter.to_string()),
            Value::Bool(_, flag) => Content::Text(flag.to_string()),
            Value::Num(_, number) => Content::Text(match number.to_actual() {
                figment::error::Actual::Unsigned(number) => number.to_string(),
                figment::error::Actual::Signed(number) => number.to_string(),
                _ => number.to_f64().unwrap_or_default().to_string(),
            }),
        };
        Self { origin, content }
    }

    /// Keeps snippets of this node and all below it out of messages.
    pub fn conceal(&mut self) {
        self.origin.conceal();
        match &mut self.content {
            Content::List(items) => items.iter_mut().for_each(Self::conceal),
            Content::Map(entries) => entries.iter_mut().for_each(|(name, node)| {
                name.origin.conceal();
                node.conceal();
            }),
            Content::Empty | Content::Text(_) => {}
        }
    }
}

impl Origin {
    pub(super) fn conceal(&mut self) {
        if let Self::File(spot) = self {
            spot.span = None;
        }
    }
}

fn spot(location: Location, source: &Arc<SourceText>) -> Spot {
    let (start, length) = (location.span().byte_offset(), location.span().byte_len());
    let span = start.map(|start| start as usize..(start + length.unwrap_or(0)) as usize);
    Spot {
        source: source.clone(),
        line: location.line() as usize,
        column: location.column() as usize,
        span,
    }
}

fn syntax_problem(error: &serde_saphyr::Error, text: &str, source: &Arc<SourceText>) -> Problem {
    let message = error.render_with_formatter(&UserMessageFormatter);
    if error.budget_breach().is_some() || message.contains("recursion limit") {
        let limits = format!(
            "the limits are {MAX_DEPTH} levels and {MAX_NODES} nodes, with aliases expanded"
        );
        return Problem::new(format_args!("{} is too deep or too large", source.name)).help(limits);
    }
    let spot = error.location().map(|location| {
        let spot = spot(location, source);
        let line_start: usize =
            text.split_inclusive('\n').take(spot.line.saturating_sub(1)).map(str::len).sum();
        let column = text[line_start..]
            .char_indices()
            .nth(spot.column.saturating_sub(1))
            .map(|(at, _)| line_start + at);
        Spot { span: spot.span.clone().or(column.map(|at| at..at + 1)), ..spot }
    });
    let line = spot
        .as_ref()
        .and_then(|spot| text.lines().nth(spot.line.saturating_sub(1)))
        .unwrap_or_default();
    let needs_quotes =
        ["${", "{pool}", "{n}", ": */", ": * ", ": @"].iter().any(|start| line.contains(start));
    // A tab may derail the parser on the line before it, or some lines after.
    let lines = spot.as_ref().map_or(0, |spot| spot.line + 1);
    odd_indentation(text, source, '\t', lines).unwrap_or_else(|| {
        let place = spot.map_or_else(|| Origin::Code(source.name.clone()), Origin::File);
        let problem =
            Problem::new(message.split(" at line ").next().unwrap_or_default()).at(&place);
        if needs_quotes {
            problem.help("put cron text, thread names and placeholders in quotes")
        } else {
            problem
        }
    })
}

/// The first of the first `lines` lines that is indented with `odd`.
fn odd_indentation(
    text: &str,
    source: &Arc<SourceText>,
    odd: char,
    lines: usize,
) -> Option<Problem> {
    let mut end = 0;
    let spot = (1..=lines).zip(text.split_inclusive('\n')).find_map(|(line, text)| {
        end += text.len();
        let rest = text.trim_start_matches(' ');
        let says_something =
            !(rest.trim().is_empty() || (odd == '\t' && rest.trim().starts_with('#')));
        let span = Some(end - rest.len()..end - rest.len() + odd.len_utf8());
        (rest.starts_with(odd) && says_something).then(|| Spot {
            source: source.clone(),
            line,
            column: 1,
            span,
        })
    })?;
    let what = if odd == '\t' { "a tab" } else { "a no-break space" };
    let problem =
        Problem::new(format_args!("this line is indented with {what}")).at(&Origin::File(spot));
    Some(problem.help("YAML is indented with plain spaces only"))
}

enum Raw {
    Empty,
    Text(String),
    /// A number or a boolean.
    Typed,
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! typed {
    ($($visit:ident($type:ty))+) => {$(
        fn $visit<E: de::Error>(self, _: $type) -> Result<Raw, E> {
            Ok(Raw::Typed)
        }
    )+};
}

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or a map")
    }

    typed!(visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_i128(i128) visit_u128(u128) visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Raw, E> {
        Ok(Raw::Empty)
    }

    fn visit_none<E: de::Error>(self) -> Result<Raw, E> {
        Ok(Raw::Empty)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::Map)
    }
}
