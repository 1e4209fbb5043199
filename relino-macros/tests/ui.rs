//! The diagnostics of `#[job]` and `#[step]`. `TRYBUILD=overwrite` rewrites the expected ones.

#[test]
fn each_mistake_is_reported_where_it_is() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
