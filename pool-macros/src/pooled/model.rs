//! What a `#[pooled]` asks for, and whether its function allows that.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Expr, ExprLit, FnArg, Lit, LitStr, Receiver, ReceiverKind, ReturnType, Signature, Type,
    Visibility,
};

use crate::arguments::{Arguments, Errors};
use crate::function::Function;
use crate::types::{bare, first_borrow, name_of};

const KNOWN: [&str; 13] = [
    "pool = \"io\"",
    "detach",
    "wait",
    "fallback = \"cpu\"",
    // The rest are about a body.
    "timeout = \"2s\"",
    "retry = 3",
    "retry_if = is_passing",
    "tenant = customer_id",
    "priority = 1",
    "key = user_id",
    "delay = Duration::from_secs(1)",
    "queue_timeout = \"2s\"",
    "name = \"load\"",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Handle,
    Detach,
    Wait,
    Async(Asynchrony),
}

/// How an asynchronous function is spelled once it is expanded.
#[derive(Clone, Copy, PartialEq)]
pub enum Asynchrony {
    /// `async fn`.
    Keyword,
    /// `-> impl Future + Send`, for what may be in a trait, where `async fn` would hide `Send` from
    /// generic code.
    SendFuture,
    /// `-> Pin<Box<dyn Future>>`, as `#[async_trait]` has left it.
    Boxed,
}

pub struct Pooled {
    pub form: Form,
    pub pool: Option<LitStr>,
    pub fallback: Option<LitStr>,
    pub name: Option<LitStr>,
    pub timeout: Option<LitStr>,
    pub retry: Option<Expr>,
    pub retry_if: Option<Expr>,
    pub tenant: Option<Expr>,
    pub priority: Option<Expr>,
    pub key: Option<Expr>,
    pub delay: Option<Expr>,
    pub queue_timeout: Option<LitStr>,
    pub runtime: TokenStream,
    /// The receiver is `&Arc<Self>`, and the task takes a clone.
    pub clones_self: bool,
}

impl Pooled {
    pub fn new(arguments: TokenStream, function: &Function, errors: &mut Errors) -> Self {
        let signature = &function.signature;
        let mut arguments = Arguments::parse(arguments, &KNOWN, errors);
        if arguments.flag("pool").is_none() && arguments.errors.is_empty() {
            arguments.errors.at_attribute("name the pool: `#[pooled(pool = \"io\")]`");
        }
        if let (Some(_), Some(delay)) = (arguments.flag("key"), arguments.flag("delay")) {
            arguments.errors.at(
                delay,
                "`delay` would let a later call overtake one with the same `key`; keep one",
            );
        }
        if let (None, Some(filter)) = (arguments.flag("retry"), arguments.flag("retry_if"))
            && arguments.errors.is_empty()
        {
            arguments.errors.at(filter, "`retry_if` needs a number of retries; add `retry = 3`");
        }
        let for_a_body = KNOWN[4..].iter().filter_map(|it| arguments.flag(it.split(' ').next()?));
        for flag in for_a_body.filter(|_| function.body.is_none()).collect::<Vec<_>>() {
            arguments.errors.at(
                &flag,
                format_args!(
                    "`{flag}` does nothing on a declaration; move it to each implementation"
                ),
            );
        }
        let form = form(&mut arguments, function);
        let pooled = Self {
            form,
            pool: arguments.text("pool"),
            fallback: arguments.text("fallback"),
            name: arguments.text("name"),
            timeout: arguments.text("timeout"),
            retry: arguments.expression("retry"),
            retry_if: arguments.expression("retry_if"),
            tenant: arguments.expression("tenant"),
            priority: arguments.expression("priority"),
            key: arguments.expression("key"),
            delay: arguments.expression("delay"),
            queue_timeout: arguments.text("queue_timeout"),
            runtime: arguments.runtime(),
            clones_self: form != Form::Wait && signature.receiver().is_some_and(is_borrowed_arc),
        };
        if let Some(Expr::Lit(text)) = &pooled.delay {
            errors.at(text, "`delay` is a `Duration`, as in `delay = Duration::from_secs(1)`");
        }
        if let Some(Expr::Lit(ExprLit { lit: Lit::Str(text), .. })) = &pooled.priority {
            errors.at(text, "`priority` is a number, and higher runs first, as in `priority = 5`");
        }
        if let Some(Expr::Lit(value)) = &pooled.retry
            && !matches!(value.lit, Lit::Int(_))
        {
            errors.at(value, "`retry` is a number of further attempts, as in `retry = 3`");
        }
        if let Some(Expr::Lit(value)) = &pooled.retry_if {
            errors.at(value, "`retry_if` is a `fn(&E) -> bool`, as in `retry_if = is_passing`");
        }
        if let (Some(pool), Some(fallback)) = (&pooled.pool, &pooled.fallback)
            && pool.value() == fallback.value()
        {
            errors.at(fallback, "`fallback` is the pool itself; name another, such as `cpu`");
        }
        pooled.check_signature(signature, errors);
        pooled
    }

    /// The expressions that the caller evaluates, which may name the function's arguments.
    pub fn expressions(&self) -> TokenStream {
        let Self { retry, tenant, priority, key, delay, .. } = self;
        quote!(#retry #tenant #priority #key #delay)
    }

    fn check_signature(&self, signature: &Signature, errors: &mut Errors) {
        if let Some(keyword) = &signature.constness {
            errors.at(
                keyword,
                "a pooled function runs on a thread, so it cannot be `const`; remove `const`",
            );
        }
        if let Some(abi) = &signature.abi {
            errors.at(abi, "a pooled function cannot be `extern`; call it from one that is");
        }
        match (self.form, &signature.output) {
            (_, ReturnType::Default) if self.retry.is_some() => {
                errors.at(
                    &signature.ident,
                    "`retry` runs a body again when it returns `Err`; return a `Result`",
                );
            }
            (Form::Wait, ReturnType::Default) => {
                errors.at(&signature.ident, "`wait` needs a way to report a rejection or a panic; return `Result<(), TaskError>`");
            }
            (Form::Wait, _) => {}
            _ => self.check_ownership(signature, errors),
        }
    }

    /// A task may outlive its call, so it must own what it takes.
    fn check_ownership(&self, signature: &Signature, errors: &mut Errors) {
        let or_wait = if matches!(self.form, Form::Async(_)) { "" } else { ", or use `wait`" };

        for input in &signature.inputs {
            let (tokens, fix) = match input {
                FnArg::Receiver(receiver) if self.clones_self || !borrows_self(receiver) => {
                    continue;
                }
                FnArg::Receiver(receiver) => {
                    (receiver.to_token_stream(), "`self: &Arc<Self>` or `self`")
                }
                FnArg::Typed(input) => match first_borrow(&input.ty) {
                    Some(borrow) => (borrow.tokens, borrow.owned),
                    None => continue,
                },
            };

            errors
                .at(tokens, format_args!("the task may outlive this borrow; take {fix}{or_wait}"));
        }
    }
}

fn form(arguments: &mut Arguments<'_>, function: &Function) -> Form {
    match (asynchrony(function), arguments.flag("detach"), arguments.flag("wait")) {
        (None, None, None) => Form::Handle,
        (None, Some(_), None) => Form::Detach,
        (None, None, Some(_)) => Form::Wait,
        (None, Some(_), Some(wait)) => {
            arguments.errors.at(wait, "`detach` returns at once and `wait` blocks; keep one");
            Form::Detach
        }
        (Some(asynchrony), detach, wait) => {
            if let Some(flag) = detach.or(wait) {
                arguments.errors.at(
                    &flag,
                    format_args!("an `async fn` is awaited; remove `{flag}`, or remove `async`"),
                );
            }
            Form::Async(asynchrony)
        }
    }
}

fn asynchrony(Function { visibility, signature, body, .. }: &Function) -> Option<Asynchrony> {
    if signature.generics.lifetimes().any(|it| it.lifetime.ident == "async_trait") {
        return Some(Asynchrony::Boxed);
    }
    let may_be_in_trait = matches!(visibility, Visibility::Inherited)
        && (body.is_none() || signature.receiver().is_some());
    signature.asyncness.and(Some(match may_be_in_trait {
        true => Asynchrony::SendFuture,
        false => Asynchrony::Keyword,
    }))
}

fn is_borrowed_arc(receiver: &Receiver) -> bool {
    let ReceiverKind::Typed(_, written) = &receiver.kind else { return false };
    matches!(bare(written), Type::Reference(it) if it.mutability.is_none() && name_of(&it.elem).as_deref() == Some("Arc"))
}

fn borrows_self(receiver: &Receiver) -> bool {
    match &receiver.kind {
        ReceiverKind::Reference(_, lifetime, _) => {
            lifetime.as_ref().is_none_or(|lifetime| lifetime.ident != "static")
        }
        ReceiverKind::Typed(_, written) => first_borrow(written).is_some(),
        _ => false,
    }
}
