//! `#[scheduled]`. Its values are read by the runtime, with the parsers of `pools.yaml`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::arguments::{Arguments, Errors};
use crate::function::Function;

const KNOWN: [&str; 10] = [
    "every = \"30s\"",
    "fixed_delay = \"30s\"",
    "cron = \"0 3 * * *\"",
    "zone = \"Europe/Paris\"",
    "initial_delay = \"10s\"",
    "missed = \"skip\"",
    "jitter = \"5s\"",
    "timeout = \"1m\"",
    "pool = \"timers\"",
    "name = \"sweep\"",
];
const KEYS: [&str; 9] = [
    "every",
    "fixed_delay",
    "cron",
    "zone",
    "initial_delay",
    "missed",
    "jitter",
    "timeout",
    "pool",
];

pub fn expand(arguments: TokenStream, mut function: Function, errors: &mut Errors) -> TokenStream {
    let mut arguments = Arguments::parse(arguments, &KNOWN, errors);
    check_combination(&mut arguments);
    let (runtime, private, ident) =
        (arguments.runtime(), arguments.private(), &function.signature.ident);
    let name = arguments.name_or(ident);
    let values: Vec<_> = KEYS
        .into_iter()
        .filter_map(|key| arguments.text(key).map(|text| quote!((#key, #text))))
        .collect();
    function.check_callable("scheduled", 0, "()", errors);
    if errors.is_empty() {
        let mut run = function.call_through(quote!(#runtime::Detached::complaint));
        if function.signature.asyncness.is_some() {
            run = quote!(#private::Scheduled::run_async(async { #run }));
        }
        let schedule = quote! {
            #private::Scheduled {
                site: #private::Site::named(#name),
                name: #name,
                file: ::core::file!(),
                line: ::core::line!(),
                arguments: &[#(#values),*],
                run: || #run,
            }
        };
        function.register(&private, schedule);
    }
    function.into_token_stream()
}

fn check_combination(arguments: &mut Arguments<'_>) {
    let rules: Vec<_> = KEYS[..3].iter().filter_map(|rule| arguments.flag(rule)).collect();
    match &rules[..] {
        [] if arguments.errors.is_empty() => {
            arguments.errors.at_attribute("say when it runs: `every = \"30s\"`, `fixed_delay = \"30s\"` or `cron = \"0 3 * * *\"`");
        }
        [first, second, ..] => arguments
            .errors
            .at(second, format_args!("`{second}` does not go with `{first}`; keep one")),
        [rule] => {
            let misfit = arguments
                .flag("zone")
                .filter(|_| rule != "cron")
                .or(arguments.flag("missed").filter(|_| rule == "fixed_delay"));
            if let Some(misfit) = misfit {
                arguments
                    .errors
                    .at(&misfit, format_args!("`{misfit}` has no effect with `{rule}`; remove it"));
            }
        }
        [] => {}
    }
}
