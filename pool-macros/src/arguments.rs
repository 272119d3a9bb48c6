//! An attribute's arguments, and the mistakes found so far.

use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprLit, Ident, Lit, LitStr, Path, Token};

#[derive(Default)]
pub struct Errors(Vec<Error>);

impl Errors {
    pub fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(Error::new_spanned(tokens, message));
    }

    pub fn at_attribute(&mut self, message: impl Display) {
        self.0.push(Error::new(Span::call_site(), message));
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_tokens(self) -> impl Iterator<Item = TokenStream> {
        self.0.into_iter().map(Error::into_compile_error)
    }
}

/// A span for generated tokens whose errors should point at `tokens`.
pub fn blame(tokens: &impl ToTokens) -> Span {
    Span::call_site().located_at(tokens.span())
}

/// `name` or `name = value`, each known and given once.
pub struct Arguments<'a> {
    given: Vec<(Ident, Option<Expr>)>,
    pub errors: &'a mut Errors,
}

impl<'a> Arguments<'a> {
    /// `known` has an example of each argument, which starts with its name. `crate` is implied.
    pub fn parse(tokens: TokenStream, known: &[&str], errors: &'a mut Errors) -> Self {
        let examples = || known.iter().copied().chain(["crate = my_name"]);
        let (mut all, first) = (Vec::new(), examples().next().unwrap_or_default());
        let list = |input: ParseStream<'_>| {
            while !input.is_empty() {
                let expected =
                    |_| input.error(format_args!("expected an argument such as `{first}`"));
                let name = input.call(Ident::parse_any).map_err(expected)?;
                all.push((
                    name,
                    input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?,
                ));
                if !input.is_empty() {
                    input.parse::<Token![,]>()?;
                }
            }
            Ok(())
        };
        errors.0.extend(list.parse2(tokens).err());

        let name_of = |example: &'_ str| example.split(' ').next().unwrap_or_default().to_owned();
        let mut given: Vec<(Ident, Option<Expr>)> = Vec::new();
        for (name, value) in all {
            match examples().find(|example| name == name_of(example)) {
                None => {
                    let names: Vec<_> =
                        examples().map(|example| format!("`{}`", name_of(example))).collect();
                    errors.at(
                        &name,
                        format_args!(
                            "unknown argument `{name}`; expected one of {}",
                            names.join(", ")
                        ),
                    );
                }
                Some(_) if given.iter().any(|(other, _)| *other == name) => {
                    errors.at(&name, format_args!("`{name}` is given twice; keep one"));
                }
                Some(example)
                    if example.contains('=') != value.is_some()
                        || (example.contains('"') && text_of(value.as_ref()).is_none())
                        || (name == "crate" && path_of(value.as_ref()).is_none()) =>
                {
                    errors.at(
                        value.map_or_else(|| name.to_token_stream(), ToTokens::into_token_stream),
                        format_args!("write this as `{example}`"),
                    );
                }
                Some(_) => given.push((name, value)),
            }
        }
        Self { given, errors }
    }

    /// The argument's name, if it is given.
    pub fn flag(&self, name: &str) -> Option<Ident> {
        self.given.iter().find(|(given, _)| given == name).map(|(given, _)| given.clone())
    }

    pub fn expression(&self, name: &str) -> Option<Expr> {
        self.given.iter().find(|(given, _)| given == name)?.1.clone()
    }

    pub fn text(&mut self, name: &str) -> Option<LitStr> {
        let text = text_of(self.expression(name).as_ref())?;
        if text.value().trim().is_empty() {
            self.errors.at(&text, format_args!("`{name}` is empty"));
        }
        Some(text)
    }

    /// The argument `name`, or else the function's own.
    pub fn name_or(&mut self, function: &Ident) -> String {
        self.text("name").map_or_else(|| function.unraw().to_string(), |name| name.value())
    }

    /// The module that generated code calls.
    pub fn private(&self) -> TokenStream {
        let runtime = self.runtime();
        quote!(#runtime::__private)
    }

    pub fn runtime(&self) -> TokenStream {
        let path = path_of(self.expression("crate").as_ref());
        path.map_or_else(|| quote!(::pool_runtime), ToTokens::into_token_stream)
    }
}

/// A path with no type arguments, quoted or not.
fn path_of(value: Option<&Expr>) -> Option<Path> {
    match text_of(value) {
        Some(text) => text.parse_with(Path::parse_mod_style).ok(),
        None => Path::parse_mod_style.parse2(value?.to_token_stream()).ok(),
    }
}

fn text_of(value: Option<&Expr>) -> Option<LitStr> {
    match value? {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.clone()),
        // What a `macro_rules!` fragment arrives in.
        Expr::Group(group) => text_of(Some(&group.expr)),
        _ => None,
    }
}
