//! `#[main]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::{Block, Expr, Local, LocalInit, ReturnType, Stmt, parse_quote};

use crate::arguments::{Arguments, Errors};
use crate::function::Function;
use crate::types::nameable;

pub fn expand(arguments: TokenStream, mut function: Function, errors: &mut Errors) -> TokenStream {
    let arguments = Arguments::parse(arguments, &["signals"], errors);
    let private = arguments.private();
    let setup = match arguments.flag("signals") {
        Some(flag) => quote_spanned!(flag.span()=> #private::handle_signals),
        None => quote!(|| ()),
    };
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
