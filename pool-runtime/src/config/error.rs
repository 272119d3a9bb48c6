//! What is wrong with a configuration, shown as a compiler would.

use std::{error, fmt};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::origin::{Origin, Spot};
use crate::report::Plain;

/// The most problems that are spelt out.
const SHOWN: usize = 50;
/// The longest message or line that is shown whole.
const WIDEST: usize = 400;

/// Everything that is wrong with a configuration, each with its place and its fix.
///
/// ```
/// let error = pool_runtime::Registry::from_yaml("pools: { io: { keep_alive: 60 } }").unwrap_err();
/// assert!(error.to_string().contains("`60` needs a unit"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigError {
    kind: ConfigErrorKind,
    problems: Vec<String>,
}

/// What sort of thing a [`ConfigError`] is about.
///
/// ```
/// use pool_runtime::{ConfigErrorKind, Registry};
///
/// let error = Registry::from_yaml("")?.reload_yaml("pools: { io: { queue: priority } }").unwrap_err();
/// assert_eq!(error.kind(), ConfigErrorKind::NeedsRestart);
/// # Ok::<(), pool_runtime::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigErrorKind {
    /// The syntax, a key or a value is wrong, or two keys conflict.
    Invalid,
    /// The source cannot be read, or has become empty.
    Unreadable,
    /// A pool is named that is not declared.
    UnknownPool,
    /// The change is to something that is fixed while the program runs.
    NeedsRestart,
    /// The change would remove a pool that is in use.
    InUse,
    /// The process's pools have been configured, or are being configured, already.
    AlreadyConfigured,
    /// Something that the configuration asks for could not be started.
    Startup,
}

impl ConfigError {
    /// The kind of the first problem.
    pub fn kind(&self) -> ConfigErrorKind {
        self.kind
    }

    /// Each problem, as it is shown.
    pub fn problems(&self) -> impl ExactSizeIterator<Item = &str> {
        self.problems.iter().map(String::as_str)
    }

    /// Joins the errors of several profiles, if there are any.
    pub(super) fn under_profiles(errors: Vec<(&str, Self)>) -> Option<Self> {
        let label = |(profile, error): (&str, Self)| {
            let heading = format!("under the profile `{}`:\n", Plain(profile));
            error.problems.into_iter().map(move |problem| heading.clone() + &problem)
        };
        let kind = errors.first()?.1.kind;
        Some(Self { kind, problems: errors.into_iter().flat_map(label).collect() })
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problems.join("\n\n"))
    }
}

/// The same as `Display`, so that `?` in `main` and `unwrap` stay readable.
impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the pools are misconfigured\n{self}")
    }
}

impl error::Error for ConfigError {}

pub(crate) struct Problem {
    kind: ConfigErrorKind,
    message: String,
    places: Vec<Origin>,
    help: Option<String>,
}

impl Problem {
    pub fn new(message: impl fmt::Display) -> Self {
        let kind = ConfigErrorKind::Invalid;
        Self { kind, message: message.to_string(), places: Vec::new(), help: None }
    }

    pub fn kind(self, kind: ConfigErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn at(mut self, place: &Origin) -> Self {
        self.places.push(place.clone());
        self
    }

    pub fn help(self, help: impl fmt::Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    fn position(&self) -> Option<(usize, usize)> {
        self.places.iter().find_map(|place| match place {
            Origin::File(spot) => Some((spot.line, spot.column)),
            _ => None,
        })
    }

    fn render(&self) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(shorten(&self.message)));
        for place in &self.places {
            group = match place {
                Origin::File(spot) if let Some(snippet) = snippet(spot) => group.element(snippet),
                place => {
                    group.element(annotate_snippets::Origin::path(shorten(&place.to_string())))
                }
            };
        }
        let help = self.help.as_deref().map(|help| Level::HELP.message(shorten(help)));
        Renderer::plain().render(&[group.elements(help)])
    }
}

impl From<Problem> for ConfigError {
    fn from(problem: Problem) -> Self {
        Self { kind: problem.kind, problems: vec![problem.render()] }
    }
}

/// The line that `spot` is on, with it marked.
fn snippet(spot: &Spot) -> Option<Snippet<'_, annotate_snippets::Annotation<'_>>> {
    let (text, span) = (&spot.source.text, spot.span.clone()?);
    let is_plain = |part: &str| Plain(part).to_string() == part;
    let start = text.get(..span.start)?.rfind('\n').map_or(0, |newline| newline + 1);
    let line = text[start..]
        .lines()
        .next()
        .filter(|line| line.len() <= WIDEST && line.split('\t').all(is_plain))?;
    let marked = (span.start - start).min(line.len())..line.floor_char_boundary(span.end - start);
    let snippet = Snippet::source(line).line_start(spot.line).path(spot.source.name.as_str());
    Some(snippet.annotation(AnnotationKind::Primary.span(marked)))
}

fn shorten(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(WIDEST)];
    format!("{}{}", Plain(kept), if kept.len() < text.len() { "..." } else { "" })
}

#[derive(Default)]
pub(crate) struct Problems {
    errors: Vec<Problem>,
    /// What is odd, or could not be checked, but is no reason to stop.
    pub notes: Vec<String>,
}

impl Problems {
    pub fn add(&mut self, problem: Problem) {
        self.errors.push(problem);
    }

    /// Adds a problem that is at `places`.
    pub fn refuse(
        &mut self,
        places: &[&Origin],
        message: impl fmt::Display,
        help: impl fmt::Display,
    ) {
        self.add(places.iter().copied().fold(Problem::new(message).help(help), Problem::at));
    }

    /// Whether another problem would not be shown, so that its suggestion is not worth finding.
    pub fn is_full(&self) -> bool {
        self.errors.len() > 4 * SHOWN
    }

    /// Fails if there is any problem. Otherwise gives the notes.
    pub fn check(mut self) -> Result<Vec<String>, ConfigError> {
        if self.errors.is_empty() {
            return Ok(self.notes);
        }
        let total = self.errors.len();
        self.errors.truncate(4 * SHOWN);
        self.errors.sort_by_key(|problem| problem.position().unwrap_or((usize::MAX, 0)));
        let mut shown: Vec<_> = self.errors.iter().map(Problem::render).collect();
        // A mistake under an anchor is met once for each alias.
        shown.dedup();
        if shown.len() > SHOWN {
            shown.truncate(SHOWN);
            shown.push(format!("and {} more", total - SHOWN));
        }
        Err(ConfigError { kind: self.errors[0].kind, problems: shown })
    }
}
