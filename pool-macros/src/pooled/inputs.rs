//! Moves a function's arguments into its task.
//!
//! Every argument goes whole, used or not, and is bound again in order, so that a guard or a
//! permit is dropped when the body ends, as in a plain call.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Pat, PatIdent, Signature, Type, parse_quote};

use crate::types::is_named;

#[derive(Default)]
pub struct Inputs {
    /// Gives the attribute's expressions the names that patterns bind, by reference.
    pub for_caller: TokenStream,
    /// Binds the arguments in the task.
    pub for_task: TokenStream,
}

/// Makes each argument of `signature` a plain name. One that is `used_outside` the body need not
/// be used in it. `pass` says how the body gets an argument of some name and type.
pub fn take(
    signature: &mut Signature,
    used_outside: impl Fn(&Ident) -> bool,
    pass: impl Fn(&Ident, &Type) -> TokenStream,
) -> Inputs {
    let mut inputs = Inputs::default();
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        let FnArg::Typed(input) = input else { continue };
        let conditions: Vec<_> =
            input.attrs.iter().filter(|it| is_named(it, "cfg")).cloned().collect();
        let conditional = |statement| quote!(#(#conditions)* #statement);
        // Lint levels belong where the name is now bound.
        let attributes = std::mem::replace(&mut input.attrs, conditions.clone());
        let pattern = (*input.pat).clone();
        let (mut borrowing, mut bindings) = (pattern.clone(), ByReference::default());
        bindings.visit_pat_mut(&mut borrowing);
        let mention = |name: &Ident| conditional(quote!(let _ = &#name;));
        let names = || bindings.0.iter().filter(|name| !is_unused(name));
        let name = match plain_name(&pattern) {
            // With the macro's span, using it trips no lint, and other attributes can still name it.
            Some(name) if is_unused(name) => {
                format_ident!("{}", name, span = Span::call_site().located_at(name.span()))
            }
            Some(name) => name.clone(),
            None => {
                let name = format_ident!("argument{index}", span = Span::mixed_site());
                inputs.for_caller.extend(conditional(quote!(let #borrowing = #name;)));
                inputs.for_caller.extend(names().map(mention));
                name
            }
        };
        let mut value = pass(&name, &input.ty);
        if plain_name(&pattern).is_none() {
            inputs.for_task.extend(conditional(quote!(let mut #name = #value;)));
            value = quote!(#name);
        }
        inputs.for_task.extend(quote!(#(#attributes)* let #pattern = #value;));
        inputs.for_task.extend(names().filter(|name| used_outside(name)).map(mention));
        *input.pat = parse_quote!(#name);
    }
    inputs
}

/// Whether some argument is more, or less, than a name.
pub fn has_patterns(signature: &Signature) -> bool {
    let mut inputs = signature.inputs.iter();
    inputs.any(|input| matches!(input, FnArg::Typed(it) if plain_name(&it.pat).is_none()))
}

fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(PatIdent { by_ref: None, subpat: None, ident, .. }) => Some(ident),
        _ => None,
    }
}

fn is_unused(name: &Ident) -> bool {
    name.to_string().starts_with('_')
}

pub fn any_ident(tokens: TokenStream, matches: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => matches(&ident),
        TokenTree::Group(group) => any_ident(group.stream(), matches),
        _ => false,
    })
}

/// Makes a pattern borrow, and collects the names that it binds.
#[derive(Default)]
struct ByReference(Vec<Ident>);

impl VisitMut for ByReference {
    fn visit_pat_ident_mut(&mut self, it: &mut PatIdent) {
        // A capital letter starts a unit struct or a constant, not a binding.
        if !it.ident.to_string().starts_with(char::is_uppercase) {
            (it.by_ref, it.mutability) = (Some(Default::default()), None);
            self.0.push(it.ident.clone());
        }
        visit_mut::visit_pat_ident_mut(self, it);
    }
}

/// Writes `name` for each `self` that means the receiver.
pub fn rename_self(tokens: TokenStream, name: &Ident) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    let mut renamed = TokenStream::new();
    // From `fn name` to the end of that nested function, whose `self` is its own.
    let mut in_function = false;
    let mut in_use = false;
    while let Some(token) = tokens.next() {
        let is_path = matches!(tokens.peek(), Some(TokenTree::Punct(next)) if next.as_char() == ':' && next.spacing() == proc_macro2::Spacing::Joint);
        renamed.extend([match token {
            TokenTree::Ident(ident) if ident == "self" && !in_function && !in_use && !is_path => {
                Ident::new(&name.to_string(), name.span().located_at(ident.span())).into()
            }
            TokenTree::Group(group) if !in_function && !in_use => {
                let mut copy = Group::new(group.delimiter(), rename_self(group.stream(), name));
                copy.set_span(group.span());
                copy.into()
            }
            token => {
                match &token {
                    TokenTree::Ident(ident) if ident == "fn" => {
                        in_function |= matches!(tokens.peek(), Some(TokenTree::Ident(_)))
                    }
                    TokenTree::Ident(ident) if ident == "use" => in_use = !in_function,
                    TokenTree::Punct(punct) if punct.as_char() == ';' => {
                        (in_function, in_use) = (false, false)
                    }
                    TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                        in_function = false
                    }
                    _ => {}
                }
                token
            }
        }]);
    }
    renamed
}
