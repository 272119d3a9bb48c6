//! Which function a task runs.

/// The function behind a task, for errors and statistics.
#[derive(Debug)]
pub struct Site(Name);

#[derive(Debug)]
enum Name {
    Given(&'static str),
    OfType(fn() -> &'static str),
}

impl Site {
    /// The site of an annotated function.
    pub const fn named(name: &'static str) -> Self {
        Self(Name::Given(name))
    }

    /// The site of a closure, named after the function that it is written in.
    pub(crate) const fn of<F>() -> &'static Self {
        const { &Self(Name::OfType(std::any::type_name::<F>)) }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.0 {
            Name::Given(name) => name,
            Name::OfType(name) => name(),
        }
    }
}
