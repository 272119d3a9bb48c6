//! `#[propagator]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::arguments::{Arguments, Errors};
use crate::function::Function;

pub fn expand(arguments: TokenStream, mut function: Function, errors: &mut Errors) -> TokenStream {
    let private = Arguments::parse(arguments, &[], errors).private();
    function.check_plain("propagator", 0, "() -> impl Propagator", errors);
    if errors.is_empty() {
        let made = function.call_through(quote!(#private::Part::propagator));
        let propagator = quote! {
            #private::PropagatorRef(|| {
                static __MADE: ::std::sync::OnceLock<::std::boxed::Box<dyn #private::Propagate>> =
                    ::std::sync::OnceLock::new();
                &**__MADE.get_or_init(|| #made)
            })
        };
        function.register(&private, propagator);
    }
    function.into_token_stream()
}
