//! Questions about types and attributes as they are written.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Lifetime, Type, TypeReference, parse_quote};

/// The type with each `impl Trait` as `_`, so that it can annotate a closure or a `let`.
pub fn nameable(written: &Type) -> Type {
    struct Infer;
    impl VisitMut for Infer {
        fn visit_type_mut(&mut self, it: &mut Type) {
            match it {
                Type::ImplTrait(_) => *it = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, it),
            }
        }
    }
    let mut nameable = written.clone();
    Infer.visit_type_mut(&mut nameable);
    nameable
}

/// The type without parentheses, or the invisible group of a macro's fragment.
pub fn bare(written: &Type) -> &Type {
    match written {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        other => other,
    }
}

pub fn is_never(written: &Type) -> bool {
    matches!(bare(written), Type::Never(_))
}

/// The last name in a path type, such as `Arc`.
pub fn name_of(written: &Type) -> Option<String> {
    let Type::Path(path) = bare(written) else { return None };
    Some(path.path.segments.last()?.ident.to_string())
}

/// Whether the attribute's path ends in `name`.
pub fn is_named(attribute: &Attribute, name: &str) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == name)
}

/// A part of a type that borrows for less than `'static`.
pub struct Borrow {
    pub tokens: TokenStream,
    /// What to write instead.
    pub owned: &'static str,
}

pub fn first_borrow(written: &Type) -> Option<Borrow> {
    let mut finder = Finder(None);
    finder.visit_type_mut(&mut written.clone());
    finder.0
}

struct Finder(Option<Borrow>);

impl VisitMut for Finder {
    fn visit_type_reference_mut(&mut self, it: &mut TypeReference) {
        if it.lifetime.as_ref().is_some_and(|lifetime| lifetime.ident == "static") {
            return;
        }
        let owned = match (name_of(&it.elem).as_deref(), bare(&it.elem)) {
            (Some("str" | "String"), _) => "`String`",
            (Some("Path" | "PathBuf"), _) => "`PathBuf`",
            (Some("Vec"), _) | (_, Type::Slice(_)) => "a `Vec`",
            _ => "an owned value or an `Arc`",
        };
        self.0.get_or_insert_with(|| Borrow { tokens: it.to_token_stream(), owned });
    }

    fn visit_lifetime_mut(&mut self, it: &mut Lifetime) {
        if it.ident != "static" && it.ident != "async_trait" {
            self.0.get_or_insert_with(|| Borrow {
                tokens: it.to_token_stream(),
                owned: "an owned value",
            });
        }
    }

    // What a function or a bound takes by reference is not held by the value.
    fn visit_type_mut(&mut self, it: &mut Type) {
        if !matches!(it, Type::FnPtr(_)) {
            visit_mut::visit_type_mut(self, it);
        }
    }

    fn visit_trait_bound_mut(&mut self, _: &mut syn::TraitBound) {}
}
