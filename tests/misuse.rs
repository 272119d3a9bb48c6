//! Each misuse of an attribute gives one error. `TRYBUILD=overwrite` records new wording.

#[test]
fn errors_are_as_recorded() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
