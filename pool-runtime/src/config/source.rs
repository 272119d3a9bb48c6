//! Where a configuration is read from.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use figment::Figment;

use super::tree::Node;
use super::{ConfigError, ConfigErrorKind, Problem, Variables};
use crate::unwind;

pub(crate) const MAX_FILE_SIZE: u64 = 4 << 20;
const FILE_NAMES: [&str; 2] = ["pools.yaml", "pools.yml"];

/// What [`init_with`](crate::init_with) takes: a [`Figment`], or a function that makes one.
///
/// A figment holds the values that its files had when it was built. A function is called again at
/// each reload, and `watch` follows the files that it reads.
pub trait ConfigSource {
    #[doc(hidden)]
    fn into_source(self) -> Source;
}

impl ConfigSource for Figment {
    fn into_source(self) -> Source {
        Source::Figment(Arc::new(self))
    }
}

impl<F: Fn() -> Figment + Send + Sync + 'static> ConfigSource for F {
    fn into_source(self) -> Source {
        Source::Function(Arc::new(self))
    }
}

/// Other crates cannot name this, which seals [`ConfigSource`].
#[derive(Clone)]
pub enum Source {
    /// `path` is absolute, so that a later change of directory does not matter.
    File {
        name: String,
        path: PathBuf,
        required: bool,
    },
    Text(String),
    Figment(Arc<Figment>),
    Function(Arc<dyn Fn() -> Figment + Send + Sync>),
}

impl Source {
    pub(crate) fn file(path: &Path, required: bool) -> Self {
        Self::File { name: path.display().to_string(), path: absolute(path), required }
    }

    /// `POOLS_CONFIG`, or the file in the working directory if there is one.
    pub(crate) fn discover(variables: &Variables) -> Result<Self, ConfigError> {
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

    /// The tree, unless there is a problem, and the files that were read for it.
    pub(super) fn read(&self) -> (Result<Node, Problem>, Vec<PathBuf>) {
        let of_figment = |figment: &Figment| {
            let files = figment.metadata().filter_map(|it| it.source.as_ref()?.file_path());
            (Node::from_figment(figment), files.map(absolute).collect())
        };
        match self {
            Self::File { name, path, required } => {
                (read_file(name, path, *required), vec![path.clone()])
            }
            Self::Text(text) => (parse(FILE_NAMES[0], text), Vec::new()),
            Self::Figment(figment) => of_figment(figment),
            Self::Function(make) => match unwind::catch(|| make()) {
                Ok(figment) => of_figment(&figment),
                Err(panic) => {
                    let message = format!("the configuration's function panicked: {panic}");
                    (Err(Problem::new(message).kind(ConfigErrorKind::Unreadable)), Vec::new())
                }
            },
        }
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

fn read_file(name: &str, path: &Path, required: bool) -> Result<Node, Problem> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_SIZE + 1)));
    let problem = match text {
        Ok(text) => return parse(name, &text),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !required => {
            return parse(name, "");
        }
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Problem::new(format_args!("{name} is not UTF-8 text of at most 4 MiB"))
                .help("save it as UTF-8")
        }
        Err(error) => Problem::new(format_args!("cannot read {name}: {error}"))
            .help("check the path, and POOLS_CONFIG"),
    };
    Err(problem.kind(ConfigErrorKind::Unreadable))
}

pub(super) fn parse(name: &str, text: &str) -> Result<Node, Problem> {
    if text.len() as u64 > MAX_FILE_SIZE {
        return Err(Problem::new(format_args!("{name} is over the limit of 4 MiB")));
    }
    Node::from_yaml(name, text)
}
