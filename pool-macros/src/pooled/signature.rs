//! What a `#[pooled]` function returns to its caller.

use quote::quote;
use syn::visit_mut::VisitMut;
use syn::{AssocType, ReturnType, Signature, Type, Visibility, parse_quote, parse_quote_spanned};

use super::model::{Asynchrony, Form, Pooled};
use crate::function::Function;
use crate::types::{is_named, is_never};

/// Gives `signature` the return type of its form, and returns that of the body.
pub fn rewrite(pooled: &Pooled, signature: &mut Signature) -> Type {
    (signature.constness, signature.abi) = (None, None);
    let mut written = match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, output) => (**output).clone(),
    };
    let runtime = &pooled.runtime;
    let or_error = |value: &Type| -> Type {
        parse_quote!(::core::result::Result<#value, #runtime::TaskError>)
    };
    let mut declared = written.clone();
    if is_never(&declared) && pooled.form != Form::Detach {
        declared = parse_quote!(::core::convert::Infallible);
    }
    let output = match pooled.form {
        Form::Wait => return declared,
        Form::Handle => parse_quote!(#runtime::Task<#declared>),
        Form::Detach => or_error(&parse_quote!(())),
        Form::Async(Asynchrony::Keyword) => or_error(&declared),
        Form::Async(Asynchrony::SendFuture) => {
            signature.asyncness = None;
            let output = or_error(&declared);
            parse_quote!(impl ::core::future::Future<Output = #output> + ::core::marker::Send)
        }
        Form::Async(Asynchrony::Boxed) => {
            let mut replace = |output: &mut Type| {
                declared = std::mem::replace(output, or_error(output));
            };
            FutureOutput(&mut replace).visit_type_mut(&mut written);
            written
        }
    };
    signature.output = parse_quote!(-> #output);
    declared
}

/// Explains the `Result` that the form adds, unless the author has.
pub fn document_errors(pooled: &Pooled, function: &mut Function) {
    let when = match pooled.form {
        Form::Detach => " If its pool does not accept the call.",
        Form::Async(_) => " If its pool does not run the call to its end, or the body panics.",
        Form::Handle | Form::Wait => return,
    };
    let docs = function.attributes.iter().filter(|it| is_named(it, "doc"));
    let docs = quote!(#(#docs)*).to_string();
    // An implementation with no docs of its own shows the trait's.
    let may_inherit = docs.is_empty()
        && function.body.is_some()
        && matches!(function.visibility, Visibility::Inherited);
    if !may_inherit && !docs.contains("# Errors") {
        let lines = ["", " # Errors", "", when];
        // Clippy does not read docs that have a macro's span.
        let span = function.signature.ident.span();
        function.attributes.extend(lines.map(|line| parse_quote_spanned!(span=> #[doc = #line])));
    }
}

/// Visits the `T` of `Pin<Box<dyn Future<Output = T>>>`.
struct FutureOutput<'a>(&'a mut dyn FnMut(&mut Type));

impl VisitMut for FutureOutput<'_> {
    fn visit_assoc_type_mut(&mut self, it: &mut AssocType) {
        (self.0)(&mut it.ty);
    }
}
