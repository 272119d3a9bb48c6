//! The manual's Rust examples, as doctests.

// Only tests and examples use these, but a development dependency cannot be optional.
#[cfg(feature = "full")]
use {
    async_trait as _, mockall as _, opentelemetry_sdk as _, rusqlite as _, tracing_subscriber as _,
};

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {$(
        #[cfg(doctest)]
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
