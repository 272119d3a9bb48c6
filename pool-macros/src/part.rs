//! The attributes that register a user's part of a pool.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};

use crate::arguments::{Arguments, Errors};
use crate::function::Function;

#[derive(Clone, Copy)]
pub enum Kind {
    Handler,
    Factory,
    Queue,
    Hooks,
}

impl Kind {
    pub fn attribute(self) -> &'static str {
        match self {
            Self::Handler => "rejection_handler",
            Self::Factory => "thread_factory",
            Self::Queue => "work_queue",
            Self::Hooks => "pool_hooks",
        }
    }
}

pub fn expand(
    kind: Kind,
    arguments: TokenStream,
    mut function: Function,
    errors: &mut Errors,
) -> TokenStream {
    let mut arguments = Arguments::parse(arguments, &["name = \"my_name\""], errors);
    let (private, ident) = (arguments.private(), function.signature.ident.clone());
    let name = arguments.name_or(&ident);
    let (inputs, shape, make) = match kind {
        Kind::Handler => (2, "(job: Ticket, pool: &Pool)", quote!(Handler(#ident))),
        Kind::Factory => {
            (1, "(worker: WorkerThread) -> io::Result<JoinHandle<()>>", quote!(Factory(#ident)))
        }
        Kind::Queue => (
            0,
            "() -> impl WorkQueue",
            quote_spanned!(ident.span()=> Queue(|| ::std::boxed::Box::new(#ident()))),
        ),
        Kind::Hooks => (
            0,
            "() -> impl PoolHooks",
            quote_spanned!(ident.span()=> Hooks(|| ::std::sync::Arc::new(#ident()))),
        ),
    };
    function.check_plain(kind.attribute(), inputs, shape, errors);
    if errors.is_empty() {
        let part = quote!(#private::Part { name: #name, file: ::core::file!(), line: ::core::line!(), make: #private::Make::#make });
        function.register(&private, part);
    }
    function.into_token_stream()
}
