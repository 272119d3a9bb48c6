use crate::support::assert_mentions;
use crate::{check, load, refused};

#[test]
fn a_placeholder_is_its_variable_or_its_default_in_any_value() {
    let text = "\
pools:
  a:
    core: ${CORE:2}
    max: cpus * ${FACTOR}
    keep_alive: ${IDLE:-${OTHER:-5}}s
    rejection: ${POLICY:block}
    threads:
      name: ${NAME:a-{n}}
      affinity: [0, '${CPU}']
  b: { threads: { name: '$${pool}-$$-${FACTOR}' } }
";
    check(
        text,
        &[("FACTOR", "3"), ("CPU", "1"), ("CORE", "")],
        "a.core=2 a.max=12 a.keep_alive=5s a.rejection.policy=block a.threads.name=a-{n} a.threads.affinity=0,1 b.threads.name=${pool}-$$-3",
    );
    let variables = [("FACTOR", "3"), ("CPU", "1"), ("CORE", "7"), ("OTHER", "9"), ("NAME", "x")];
    check(text, &variables, "a.core=7 a.keep_alive=9s a.threads.name=x");
}

#[test]
fn a_variables_text_is_neither_yaml_nor_a_placeholder() {
    let text = "pools:\n  a:\n    threads:\n      name: ${NAME}\n";
    for name in ["*anchor", "'quoted'", "[a,b]#c", "${n}", "null"] {
        check(text, &[("NAME", name), ("n", "1")], &format!("a.threads.name={name}"));
    }
    refused("pools:\n  a:\n    max: ${MAX}\n", &[("MAX", "4\n    core: 1")], &["not a count"]);
}

#[test]
fn an_unset_variable_is_an_error_where_its_value_is_used() {
    let token = "admin: { listen: '0.0.0.0:0', token: '${THE_ADMIN_TOKEN}' }";
    refused(
        token,
        &[],
        &["`admin.token`: the variable `THE_ADMIN_TOKEN` is not set", "pools.yaml:1:"],
    );
    refused("defaults: { core: '${CORE}' }", &[], &["`CORE` is not set"]);

    let text = "profiles: { prod: { pools: { io: { max: '${MAX}' } } } }";
    check(text, &[], "io.max=64");
    refused(text, &[("POOLS_PROFILE", "prod")], &["`MAX` is not set"]);
    check(text, &[("POOLS_PROFILE", "prod"), ("POOLS_IO__MAX", "9")], "io.max=9");
}

#[test]
fn a_malformed_placeholder_is_an_error_that_shows_no_secret() {
    for value in ["${MAX", "${}", "${A B}", "${:4}"] {
        refused(&format!("pools: {{ a: {{ max: '{value}' }} }}"), &[], &["`$${`", "pools.yaml:1:"]);
    }
    refused("pools: { a: { max: ${MAX} } }", &[], &["in quotes"]);
    refused("pools: { a: { max: '${MAX:}' } }", &[], &["is empty"]);
    refused(
        &format!("pools: {{ a: {{ max: '{}' }} }}", "${A:".repeat(100_000)),
        &[],
        &["at most 1000"],
    );
    for text in
        ["admin:\n  token: ${T:s3cret}", "admin:\n  token: s3cret${s3cret", "admin.tokn: s3cret"]
    {
        let error = load(text, &[]).unwrap_err().to_string();
        assert_mentions(&error, &["pools.yaml:"]);
        assert!(!error.contains("s3cret"), "{error}");
    }
}
