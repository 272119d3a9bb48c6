//! Help for a name that is not known.

use super::fold;

/// The most names that a message lists.
const LISTED: usize = 20;

/// The known name that `name` is most likely a slip for.
pub(super) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = fold(name);
    let allowed = (name.chars().count() / 3).max(1);
    let plausible = |other: &String| other.len().abs_diff(name.len()) <= 4 * allowed;
    let distance =
        |other| Some((strsim::osa_distance(&name, &Some(fold(other)).filter(plausible)?), other));
    known
        .into_iter()
        .filter_map(distance)
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, other)| other)
}

/// Suggests the nearest of `known`, and lists them as `what`.
pub(super) fn choices<'a>(
    name: &str,
    what: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let mut list: Vec<_> = known.iter().take(LISTED).map(|name| format!("`{name}`")).collect();
    if known.len() > LISTED {
        list.push(format!("and {} more", known.len() - LISTED));
    }
    let list = if list.is_empty() {
        format!("there are no {what}")
    } else {
        format!("the {what} are {}", list.join(", "))
    };
    match nearest(name, known) {
        Some(nearest) => format!("did you mean `{nearest}`? ({list})"),
        None => list,
    }
}
