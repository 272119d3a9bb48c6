//! What the value of a pooled function's body says about its run.

use std::fmt::{Debug, Display};
use std::ops::Deref;

/// Finds the text of a returned `Err`, for any type.
///
/// A method call takes the first type along a chain of `Deref`s whose bounds hold. So `failure`
/// uses `Display`, else `Debug`, else a fixed text, and is `None` for what is not a `Result`. That
/// works only where the type is known, so generated code makes the call.
pub struct ByDisplay<'a, T>(ByDebug<'a, T>);
pub struct ByDebug<'a, T>(ByVariant<'a, T>);
pub struct ByVariant<'a, T>(&'a T);
pub struct NoResult;

impl<'a, T> ByDisplay<'a, T> {
    #[inline]
    pub(super) fn new(value: &'a T) -> Self {
        Self(ByDebug(ByVariant(value)))
    }
}

impl<T, E: Display> ByDisplay<'_, Result<T, E>> {
    #[inline]
    pub fn failure(&self) -> Option<String> {
        self.error().map(|error| format!("{error:#}"))
    }
}

impl<T, E: Debug> ByDebug<'_, Result<T, E>> {
    #[inline]
    pub fn failure(&self) -> Option<String> {
        self.error().map(|error| format!("{error:?}"))
    }
}

impl<T, E> ByVariant<'_, Result<T, E>> {
    #[inline]
    pub fn failure(&self) -> Option<String> {
        self.error().map(|_| "it returned an `Err`".to_owned())
    }

    fn error(&self) -> Option<&E> {
        self.0.as_ref().err()
    }
}

impl NoResult {
    #[inline]
    pub fn failure(&self) -> Option<String> {
        None
    }
}

impl<'a, T> Deref for ByDisplay<'a, T> {
    type Target = ByDebug<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a, T> Deref for ByDebug<'a, T> {
    type Target = ByVariant<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Deref for ByVariant<'_, T> {
    type Target = NoResult;

    fn deref(&self) -> &NoResult {
        &NoResult
    }
}
