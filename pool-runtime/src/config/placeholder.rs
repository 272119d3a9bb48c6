//! `${VAR}`, `${VAR:default}` and `${VAR:-default}` in a value.
//!
//! They are expanded after the file is parsed, so a variable's text is never read as YAML. Nor is it
//! searched for further placeholders. No message here shows a value, which may be a secret.

use super::Variables;

/// Bounds how deep defaults nest, and how many variables one value copies.
const MAX_LENGTH: usize = 1000;

pub(super) enum Failure {
    Malformed(String),
    /// This is an error only where the value is used.
    Unset(String),
}

pub(super) fn expand(text: &str, variables: &Variables) -> Result<String, Failure> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if text.len() > MAX_LENGTH {
            return Err(Failure::Malformed(format!(
                "a value with `${{` is at most {MAX_LENGTH} characters long"
            )));
        }
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (inside, after) = split_at_close(after).ok_or_else(malformed)?;
        let (name, default) =
            inside.split_once(':').map_or((inside, None), |(name, it)| (name, Some(it)));
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
            return Err(malformed());
        }
        expanded += before;
        match (variables.get(name), default) {
            (Some(value), _) => expanded += value,
            (None, Some(default)) => expanded += &expand(default.trim_prefix('-'), variables)?,
            (None, None) => {
                let help = format!("set it, or give a default, as in `${{{name}:-…}}`");
                return Err(Failure::Unset(format!("the variable `{name}` is not set; {help}")));
            }
        }
        rest = after;
    }
    Ok(expanded + rest)
}

fn malformed() -> Failure {
    let help = "write `${NAME}` or `${NAME:-default}`, or `$${` for the text `${`";
    Failure::Malformed(format!("this placeholder is malformed; {help}"))
}

/// Splits around the first `}` that closes no `{` of `text`.
fn split_at_close(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let at = text.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })?;
    Some((&text[..at], &text[at + 1..]))
}
