//! The commands that read a configuration, without the program that it is for.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use super::Outcome;
use crate::config::{
    Config, ConfigError, Explanation, Inputs, Problems, Program, Source, Sources, Variables,
};
use crate::report::Plain;

const PROFILE: &str = "POOLS_PROFILE";

#[derive(clap::Args, Default)]
pub(super) struct Selection {
    /// The file [default: POOLS_CONFIG, or pools.yaml here]
    file: Option<PathBuf>,
    /// The profile
    #[arg(long, env = PROFILE)]
    profile: Option<String>,
}

impl Selection {
    fn read(&self, problems: &mut Problems) -> Result<Inputs, ConfigError> {
        let mut variables = Variables::of_process();
        self.profile.iter().for_each(|profile| variables.set(PROFILE, profile));
        let source = self
            .file
            .as_ref()
            .map_or_else(|| Source::discover(&variables), |file| Ok(Source::file(file, true)))?;
        Sources { main: source, embedded: None, variables }.read(problems)
    }

    pub fn load(&self) -> Result<(Config, Explanation), ConfigError> {
        let mut problems = Problems::default();
        resolve(&self.read(&mut problems)?, problems)
    }
}

fn resolve(inputs: &Inputs, problems: Problems) -> Result<(Config, Explanation), ConfigError> {
    Config::checked(inputs, &Program::default(), &BTreeMap::new(), problems)
}

pub(super) fn check(selection: &Selection, out: &mut impl Write) -> Outcome {
    let mut problems = Problems::default();
    let inputs = selection.read(&mut problems)?;
    let (_, explanation) = resolve(&inputs, problems)?;
    let file =
        explanation.file.ok_or("error: there is no pools.yaml here to check; name a file")?;
    let mut notes = explanation.notes;
    let profiles = Config::check_profiles(&inputs, &Program::default(), &mut notes)?;
    notes.iter().try_for_each(|note| writeln!(out, "note: {}", Plain(note)))?;
    let under = explanation.profile.into_iter().chain(profiles).collect::<Vec<_>>().join(", ");
    let under = if under.is_empty() { under } else { format!("; profiles: {under}") };
    writeln!(out, "{} is right ({} pools{})", Plain(file), explanation.pools.len(), Plain(under))?;
    Ok(writeln!(
        out,
        "To check it against a program's annotations too, run that program with POOLS_CHECK=1."
    )?)
}

pub(super) fn explain(selection: &Selection, json: bool, out: &mut impl Write) -> Outcome {
    let (_, explanation) = selection.load()?;
    let text = if json {
        serde_json::to_string_pretty(&explanation)? + "\n"
    } else {
        explanation.to_string()
    };
    Ok(out.write_all(text.as_bytes())?)
}
