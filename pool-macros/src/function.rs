//! A function of any kind: free, associated, or declared in a trait.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt, quote, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, ReturnType, Signature, Token, Visibility};

use crate::arguments::{Errors, blame};

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    /// `None` in a trait's declaration.
    pub body: Option<Body>,
}

/// It is not parsed, which is quicker, and lets the editor help inside one that is half written.
pub struct Body {
    inner_attributes: Vec<Attribute>,
    pub statements: TokenStream,
    span: Span,
}

impl Body {
    /// `statements` in braces that stand where the body's own do.
    pub fn braced(&self, statements: TokenStream) -> Group {
        let mut group = Group::new(Delimiter::Brace, statements);
        group.set_span(self.span);
        group
    }

    /// As `braced`, but marked as the macro's, so that no lint calls the braces needless.
    pub fn nested(&self, statements: TokenStream) -> Group {
        let mut group = self.braced(statements);
        group.set_span(Span::call_site().located_at(self.span));
        group
    }
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (attributes, visibility, signature) =
            (input.call(Attribute::parse_outer)?, input.parse()?, input.parse()?);
        if input.parse::<Option<Token![;]>>()?.is_some() {
            return Ok(Self { attributes, visibility, signature, body: None });
        }
        let TokenTree::Group(mut braces) = input.parse()? else {
            return Err(input.error("expected a body"));
        };
        // A `$body:block` arrives in an invisible group.
        while braces.delimiter() == Delimiter::None {
            braces = syn::parse2(braces.stream())?;
        }
        let contents =
            |input: ParseStream<'_>| Ok((input.call(Attribute::parse_inner)?, input.parse()?));
        let (inner_attributes, statements) = contents.parse2(braces.stream())?;
        Ok(Self {
            attributes,
            visibility,
            signature,
            body: Some(Body { inner_attributes, statements, span: braces.span() }),
        })
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attributes, visibility, signature, body } = self;
        tokens.extend(quote!(#(#attributes)* #visibility #signature));
        match body {
            Some(body @ Body { inner_attributes, statements, .. }) => {
                tokens.append(body.braced(quote!(#(#inner_attributes)* #statements)))
            }
            None => tokens.extend(quote!(;)),
        }
    }
}

impl Function {
    /// Checks that the runtime can call this with `inputs` arguments and nothing else. `shape`
    /// shows what is wanted.
    pub fn check_plain(&self, attribute: &str, inputs: usize, shape: &str, errors: &mut Errors) {
        match self.signature.asyncness {
            Some(keyword) => errors.at(
                keyword,
                format_args!("nothing would await a `#[{attribute}]` function; remove `async`"),
            ),
            None => self.check_callable(attribute, inputs, shape, errors),
        }
    }

    /// As `check_plain`, but the function may be `async`.
    pub fn check_callable(&self, attribute: &str, inputs: usize, shape: &str, errors: &mut Errors) {
        let Signature { generics, safety, ident, inputs: given, .. } = &self.signature;
        let wrong = if matches!(safety, syn::Safety::Unsafe(_)) {
            safety.to_token_stream()
        } else if generics.type_params().count() + generics.const_params().count() > 0 {
            generics.to_token_stream()
        } else if !given.is_empty()
            && (given.len() != inputs || self.signature.receiver().is_some())
        {
            given.to_token_stream()
        } else if given.len() != inputs || self.body.is_none() {
            ident.to_token_stream()
        } else {
            return;
        };
        errors.at(
            wrong,
            format_args!("`#[{attribute}]` goes on a plain function such as `fn {ident}{shape}`"),
        );
    }

    /// `wrapper(function())`, awaited if need be, with any error about the value on the return type.
    pub fn call_through(&self, wrapper: TokenStream) -> TokenStream {
        let Signature { asyncness, ident, output, .. } = &self.signature;
        let span = match output {
            ReturnType::Type(_, output) => blame(output),
            ReturnType::Default => blame(ident),
        };
        let mut ident = ident.clone();
        ident.set_span(ident.span().located_at(span));
        let awaited = asyncness.map(|_| quote_spanned!(span=> .await));
        quote_spanned!(span=> #wrapper(#ident() #awaited))
    }

    /// Adds a registration to the body, where it is compiled only if the function is.
    pub fn register(&mut self, private: &TokenStream, value: TokenStream) {
        if let Some(Body { statements, .. }) = &mut self.body {
            *statements = quote!(#private::inventory::submit! { #value } #statements);
        }
    }
}
