//! Every attribute, on generated signatures and arguments.

use proc_macro2::TokenStream;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::part::{self, Kind};
use crate::{entry, item, pooled, propagator, scheduled};

/// One of the texts between the bars.
fn one_of(choices: &'static str) -> impl Strategy<Value = String> {
    select(choices.split('|').map(str::to_owned).collect::<Vec<_>>())
}

fn a_type() -> impl Strategy<Value = String> {
    let leaf = one_of(
        "u8|()|!|_|Self|T|r#type|str|impl Fn(&u8) -> u8 + Send|dyn Send + 'a|fn(&str) -> !|m!(x)\
         |<T as r#dyn::A>::B|impl Iterator<Item = impl Copy> + use<T>|for<'b> fn(&'b u8)",
    );
    leaf.prop_recursive(2, 4, 1, |inner| {
        let outer = one_of(
            "Result<$, E>|&($)|&'static mut ($)|($,)|[$; N + 1]|*const ($)|Arc<$>\
             |Pin<Box<dyn Future<Output = $> + Send + 'async_trait>>",
        );
        (outer, inner).prop_map(|(outer, inner)| outer.replace('$', &inner))
    })
}

fn inputs() -> impl Strategy<Value = String> {
    let receiver = one_of(
        "|||self,|mut self,|&self,|&'a mut self,|&'static self,|self: &Arc<Self>,|self: Arc<Self>,",
    );
    let attribute = one_of("|||#[cfg(any())]|#[expect(unused)]");
    let pattern = one_of(
        "a|mut b|r#move|mut r#fn|r#_c|_|_d|ref e|ref mut r#in|f @ (g, _)|(r#loop, ..)|&h|[i, j @ ..]\
         |S { r#box, k: mut l }|Unit|größe|(Ok(n) /**/)|m!()|argument0|this",
    );
    let input = (attribute, pattern, a_type()).prop_map(|(a, p, t)| format!("{a} {p}: {t},"));
    (receiver, vec(input, 0..3)).prop_map(|(receiver, rest)| receiver + &rest.concat())
}

fn function() -> impl Strategy<Value = String> {
    let parts = (
        one_of("||#[instrument(skip(a))]|#[doc = \"x\"]|#[cfg(test)]"),
        one_of("||pub|pub(in crate::r#mod)"),
        one_of("|||async|async|const|unsafe|async unsafe|extern \"C\""),
        one_of("f|r#move|r#async|größe|_f|main"),
        one_of("|||<T>|<'a, r#T: 'a, const N: usize>|<'life0, 'async_trait>"),
        inputs(),
        proptest::option::of(a_type().prop_map(|it| format!("-> {it}"))),
        one_of("||where Self: Sized,"),
        one_of(";|{}|{ #![deny(unused)] self.0 }|{ use a::{self}; fn g(self) {} self::h(self) }"),
    );
    parts.prop_map(|(attribute, visibility, kind, name, generics, inputs, output, bounds, body)| {
        let output = output.unwrap_or_default();
        format!(
            "{attribute} {visibility} {kind} fn {name}{generics}({inputs}) {output} {bounds} {body}"
        )
    })
}

fn arguments() -> impl Strategy<Value = String> {
    let required = one_of("pool = \"io\",|pool = \"io\",|pool = \"io\",|every = \"1s\",|");
    let other = one_of(
        "detach|wait|key = r#move|key = (a, self.0)|priority = -1|delay = a * 2|name = \"{}\"\
         |queue_timeout = \"1s\"|crate = ::r#mod|crate = \"a b\"|crate = 1 + 2|crate = a::<u8>\
         |crate|r#pool = 1|= =|signals|timeout = \"1s\"|tenant = a|retry = 2|retry_if = r#fn\
         |fallback = \"cpu\"",
    );
    (required, vec(other, 0..3)).prop_map(|(required, others)| required + &others.join(","))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_input_panics_and_the_output_is_rust_with_no_allow(
        arguments in arguments(),
        function in function(),
    ) {
        let tokens = |text: &str| text.parse::<TokenStream>().unwrap();
        let (given, item) = (|| tokens(&arguments), || tokens(&function));
        let in_trait = tokens(&format!("trait T {{ #[pooled({arguments})] {function} }}"));
        let outputs = [
            item::expand("pooled", given(), item(), pooled::expand),
            item::expand("scheduled", given(), item(), scheduled::expand),
            item::expand("propagator", given(), item(), propagator::expand),
            item::expand("main", given(), item(), entry::expand),
            item::expand("work_queue", given(), item(), |a, f, e| part::expand(Kind::Queue, a, f, e)),
        ];
        let items = outputs.map(|it| format!("trait T {{ {it} }}"));
        let container = item::expand("pooled", tokens(""), in_trait, pooled::expand).to_string();
        for output in items.into_iter().chain([container]) {
            let parsed = syn::parse_file(&output).map(drop);
            prop_assert!(parsed.is_ok() && !output.contains("allow"), "{parsed:?} in {output}");
        }
    }
}
