//! The manual's Rust examples, as doctests.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )+};
}

pages! {
    readme: "README.md",
    attributes: "docs/attributes.md",
    from_java: "docs/from-java.md",
    parallel: "docs/parallel.md",
    pools: "docs/pools.md",
    scheduling: "docs/scheduling.md",

    testing: "docs/testing.md",
}

#[cfg(feature = "full")]
pages! {
    recipes: "docs/recipes.md",
    requests: "docs/requests.md",
    shutdown: "docs/shutdown.md",
}
