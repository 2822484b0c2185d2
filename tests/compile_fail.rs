//! Misuses that must not compile. After a change of compiler, `TRYBUILD=overwrite` renews the
//! expected messages: check that each still names the same mistake.

#[test]
fn misuses_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
