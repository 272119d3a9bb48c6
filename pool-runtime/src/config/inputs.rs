//! Gathers what a configuration is made from.

use std::path::PathBuf;
use std::sync::Arc;

use super::document::Document;
use super::{ConfigError, Problems, Source, Variables, cpus, source};

/// What stays the same from one reload to the next.
#[derive(Clone)]
pub(crate) struct Sources {
    pub main: Source,
    /// The name and text of a file that is compiled in, and stands under `main`.
    pub embedded: Option<(&'static str, &'static str)>,
    pub variables: Variables,
}

/// What the sources, and the machine, said at one moment.
#[derive(Clone)]
pub(crate) struct Inputs {
    pub sources: Sources,
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// Lowest first. The last is that of the main source.
    pub(super) documents: Arc<[Document]>,
    pub(super) cpus: usize,
}

impl Sources {
    /// Fails only if a source cannot be parsed. Problems with its keys are added to `problems`,
    /// to be reported with those that resolving finds.
    pub fn read(self, problems: &mut Problems) -> Result<Inputs, ConfigError> {
        let (main, files) = self.main.read();
        let embedded =
            self.embedded.map(|(name, text)| source::parse(&format!("embedded {name}"), text));
        let roots: Vec<_> = embedded.into_iter().chain([main]).collect::<Result<_, _>>()?;
        let documents =
            roots.into_iter().map(|root| Document::read(root, &self.variables, problems)).collect();
        Ok(Inputs { sources: self, files, documents, cpus: cpus::available() })
    }
}

impl Inputs {
    /// Whether the main source says nothing at all.
    pub fn is_blank(&self) -> bool {
        self.documents.last().is_none_or(|main| main.is_blank)
    }

    /// The name of the file that was found.
    pub(super) fn file(&self) -> Option<&str> {
        let Source::File { name, required, .. } = &self.sources.main else { return None };
        (*required || !self.is_blank()).then_some(name)
    }

    /// Says which configuration this is.
    pub fn describe(&self) -> String {
        let files: Vec<_> = self.files.iter().map(|path| path.display().to_string()).collect();
        let main = match &self.sources.main {
            Source::File { .. } => self.file().map(|_| files.concat()),
            _ if files.is_empty() => Some("values given in code".to_owned()),
            _ => Some(format!("a figment of {}", files.join(", "))),
        };
        let embedded = self.sources.embedded.map(|(name, _)| format!("the embedded {name}"));
        let parts: Vec<_> = main.into_iter().chain(embedded).collect();
        if parts.is_empty() { "the built-in pools".to_owned() } else { parts.join(" over ") }
    }
}
