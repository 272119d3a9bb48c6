//! Where a value came from.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// A file's name and text, kept for snippets.
#[derive(Debug)]
pub(crate) struct SourceText {
    pub name: String,
    /// With anything that follows `token:` blanked out, byte for byte.
    pub text: String,
}

impl SourceText {
    pub fn new(name: &str, text: &str) -> Arc<Self> {
        let mask = |line: &str| {
            let is_key = |&at: &usize| {
                line[at + "token".len()..]
                    .trim_start_matches(['"', '\'', ' '])
                    .starts_with([':', '='])
            };
            let lower = line.to_ascii_lowercase();
            let secret = lower.match_indices("token").map(|(at, _)| at).find(is_key);
            let kept = secret.map_or(line.len(), |at| at + "token".len() + 1);
            format!("{}{}", &line[..kept], "*".repeat(line.len() - kept))
        };
        Arc::new(Self {
            name: name.to_owned(),
            text: text.split('\n').map(mask).collect::<Vec<_>>().join("\n"),
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Spot {
    pub source: Arc<SourceText>,
    pub line: usize,
    pub column: usize,
    /// In bytes. `None` where the text must not be shown.
    pub span: Option<Range<usize>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    BuiltIn,
    Preset(crate::spec::Preset),
    File(Spot),
    Variable(String),
    Attribute {
        file: &'static str,
        line: u32,
    },
    /// A builder, or a provider of the user's figment.
    Code(String),
    Live,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => f.write_str("built in"),
            Self::Preset(preset) => write!(f, "preset {preset}"),
            Self::File(spot) => write!(f, "{}:{}:{}", spot.source.name, spot.line, spot.column),
            Self::Variable(name) | Self::Code(name) => f.write_str(name),
            Self::Attribute { file, line } => write!(f, "{file}:{line}"),
            Self::Live => f.write_str("live override"),
        }
    }
}
