//! Gathers what a configuration is made from.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use figment::Figment;

use super::document::Document;
use super::tree::Node;
use super::{ConfigError, Origin, Problem, Problems, values};

const PREFIX: &str = "POOLS_";
const MAX_FILE_SIZE: u64 = 4 << 20;
const FILE_NAMES: [&str; 2] = ["pools.yaml", "pools.yml"];

/// The `POOLS_` variables that have a value, trimmed.
#[derive(Clone, Default)]
pub(crate) struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn of_process() -> Self {
        let mut variables = Self::default();
        std::env::vars_os().for_each(|(name, value)| {
            variables.set(&name.to_string_lossy(), &value.to_string_lossy())
        });
        variables
    }

    pub fn set(&mut self, name: &str, value: &str) {
        let is_ours =
            name.get(..PREFIX.len()).is_some_and(|prefix| prefix.eq_ignore_ascii_case(PREFIX));
        if is_ours && !value.trim().is_empty() {
            self.0.insert(name.to_owned(), value.trim().to_owned());
        } else {
            self.0.remove(name);
        }
    }

    /// Each variable's real name, what follows the prefix, and its value.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), &name[PREFIX.len()..], value.as_str()))
    }

    pub(super) fn selector(&self, name: &str) -> Option<(Origin, &str)> {
        let (real, _, value) =
            self.iter().find(|(_, rest, _)| rest.trim_matches('_').eq_ignore_ascii_case(name))?;
        Some((Origin::Variable(real.to_owned()), value))
    }

    /// Whether `POOLS_CHECK` asks the program to check its configuration and exit.
    pub fn wants_check(&self) -> Result<bool, ConfigError> {
        let Some((origin, value)) = self.selector("check") else { return Ok(false) };
        values::boolean(value).map_err(|problem| Problem::new(problem).at(&origin).into())
    }
}

#[derive(Clone)]
pub(crate) enum Source {
    /// `path` is absolute, so that a later change of directory does not matter.
    File {
        name: String,
        path: PathBuf,
        required: bool,
    },
    Text(String),
    Figment(Arc<Figment>),
}

impl Source {
    pub fn file(path: &Path, required: bool) -> Self {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self::File { name: path.display().to_string(), path: absolute, required }
    }

    /// `POOLS_CONFIG`, or the file in the working directory if there is one.
    pub fn discover(variables: &Variables) -> Result<Self, ConfigError> {
        if let Some((_, path)) = variables.selector("config") {
            return Ok(Self::file(path.as_ref(), true));
        }
        // A link that leads nowhere was meant to be a file.
        match FILE_NAMES.map(|name| Path::new(name).symlink_metadata().is_ok()) {
            [true, true] => Err(Problem::new("both pools.yaml and pools.yml are here")
                .help("keep one, or name one in POOLS_CONFIG")
                .into()),
            [yaml, yml] => Ok(Self::file(FILE_NAMES[usize::from(yml)].as_ref(), yaml || yml)),
        }
    }

    fn read(&self, problems: &mut Problems) -> Option<Node> {
        let (name, text) = match self {
            Self::Figment(figment) => return Node::from_figment(figment, problems),
            Self::Text(text) => (FILE_NAMES[0], Ok(text.clone())),
            Self::File { name, path, required } => match read_text(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && !required => {
                    (name.as_str(), Ok(String::new()))
                }
                text => (name.as_str(), text),
            },
        };
        let problem = match text {
            Ok(text) if text.len() as u64 > MAX_FILE_SIZE => {
                Problem::new(format_args!("{name} is over the limit of 4 MiB"))
            }
            Ok(text) => return Node::from_yaml(name, &text, problems),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Problem::new(format_args!("{name} is not UTF-8 text of at most 4 MiB"))
                    .help("save it as UTF-8")
            }
            Err(error) => Problem::new(format_args!("cannot read {name}: {error}"))
                .help("check the path, and POOLS_CONFIG"),
        };
        problems.add(problem);
        None
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(File::open(path)?.take(MAX_FILE_SIZE + 1))
}

/// A source that has been read, and the environment.
#[derive(Clone)]
pub(crate) struct Inputs {
    pub source: Source,
    pub variables: Variables,
    pub(super) document: Arc<Document>,
}

impl Inputs {
    /// Fails only if the source cannot be parsed. Problems with its keys are added to `problems`,
    /// to be reported with those that resolving finds.
    pub fn read(
        source: Source,
        variables: Variables,
        problems: &mut Problems,
    ) -> Result<Self, ConfigError> {
        let document = match source.read(problems) {
            Some(root) => Document::read(root, problems),
            None => std::mem::take(problems).check().map(|_| Document::default())?,
        };
        Ok(Self { source, variables, document: Arc::new(document) })
    }

    pub fn is_blank(&self) -> bool {
        self.document.is_blank
    }
}
