//! `#[main]`.

use std::path::PathBuf;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::{Block, Expr, Local, LocalInit, ReturnType, Stmt, parse_quote};

use crate::arguments::{Arguments, Errors};
use crate::function::Function;
use crate::types::nameable;

const ARGUMENTS: &[&str] = &["signals", "config = path::to::function", "embed = \"pools.yaml\""];

pub fn expand(arguments: TokenStream, mut function: Function, errors: &mut Errors) -> TokenStream {
    let mut arguments = Arguments::parse(arguments, ARGUMENTS, errors);
    let private = arguments.private();
    let startup = startup(&mut arguments, &function);
    let signals = arguments
        .flag("signals")
        .map(|flag| quote_spanned!(flag.span()=> #private::handle_signals();));
    let setup = quote!(|| { #startup #signals });
    let signature = &function.signature;
    if !signature.inputs.is_empty() {
        errors.at(&signature.inputs, "`main` takes no arguments");
    }
    let output = match &signature.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, output) => nameable(output).into_token_stream(),
    };
    let run_async =
        |future: TokenStream| quote!(#private::run_main_async::<#output>(#setup, #future).await);
    if let Some(body) = function.body.as_mut().filter(|_| errors.is_empty()) {
        let block = body.braced(body.statements.clone());
        body.statements = if signature.asyncness.is_some() {
            run_async(quote!(async #block))
        } else {
            inside_tokio_main(&body.statements, run_async)
                .unwrap_or_else(|| quote!(#private::run_main(#setup, || -> #output #block)))
        };
    }
    function.into_token_stream()
}

/// The statement that loads the configuration, unless the function does that itself.
fn startup(arguments: &mut Arguments<'_>, function: &Function) -> Option<TokenStream> {
    let private = arguments.private();
    let config = arguments.expression("config");
    let embed = arguments.text("embed").filter(|name| !name.value().trim().is_empty());
    let body = function.body.as_ref()?.statements.clone();
    let runtime = arguments.runtime().into_iter().last()?.to_string();
    if config.is_none() && embed.is_none() && calls_init_with(body, &runtime) {
        return None;
    }
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let built_beside_file = ["pools.yaml", "pools.yml"].iter().any(|it| package.join(it).is_file());
    let config = option(config.map(ToTokens::into_token_stream));
    let embedded = option(embed.map(|name| {
        let path = package.join(name.value()).display().to_string();
        quote_spanned!(name.span()=> (#name, ::core::include_str!(#path)))
    }));
    Some(quote! {
        #private::start_main(#private::Startup {
            config: #config,
            embedded: #embedded,
            built_beside_file: #built_beside_file,
        });
    })
}

fn option(value: Option<TokenStream>) -> TokenStream {
    let variant = value.map_or_else(|| quote!(None), |value| quote!(Some(#value)));
    quote!(::core::option::Option::#variant)
}

/// Whether `tokens` hold the path `runtime::init_with`. The bare name may be some other function.
fn calls_init_with(tokens: TokenStream, runtime: &str) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_path = |[first, _, second, last]: &[TokenTree; 4]| match (first, second, last) {
        (TokenTree::Ident(first), TokenTree::Punct(second), TokenTree::Ident(last)) => {
            first == runtime && second.as_char() == ':' && last == "init_with"
        }
        _ => false,
    };
    let has_call = |token: &TokenTree| matches!(token, TokenTree::Group(it) if calls_init_with(it.stream(), runtime));
    tokens.array_windows().any(is_path) || tokens.iter().any(has_call)
}

/// If `#[tokio::main]` has already expanded, wraps the future that it will block on, so that the
/// pools drain while its runtime is alive.
fn inside_tokio_main(
    body: &TokenStream,
    wrap: impl FnOnce(TokenStream) -> TokenStream,
) -> Option<TokenStream> {
    let mut statements = Block::parse_within.parse2(body.clone()).ok()?;
    let text = statements.last()?.to_token_stream().to_string().replace(char::is_whitespace, "");
    let Stmt::Local(Local { pat, init: Some(LocalInit { expr: future, .. }), .. }) =
        statements.first_mut()?
    else {
        return None;
    };
    if !matches!(**future, Expr::Async(_))
        || !text.ends_with(&format!(".block_on({});}}", pat.to_token_stream()))
    {
        return None;
    }
    let wrapped = wrap(future.to_token_stream());
    *future = parse_quote!(async { #wrapped });
    Some(quote!(#(#statements)*))
}
