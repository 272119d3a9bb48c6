//! The attributes of `pool-runtime`. Depend on that crate, which re-exports them.
//!
//! Each attribute reads its `arguments` and its `function`, checks them, and expands to a few
//! lines that call the runtime. On a mistake it still emits the function, so that the editor
//! keeps working and the mistake is the only error.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod arguments;
mod entry;
mod function;
mod item;
mod part;
mod pooled;
mod propagator;
mod scheduled;
#[cfg(test)]
mod tests;
mod types;

use proc_macro::TokenStream;

use arguments::Errors;
use function::Function;
use part::Kind;

/// Runs a function on a pool.
///
/// | Form | The caller gets |
/// |---|---|
/// | `fn f() -> T` | `Task<T>`, to join or await |
/// | `detach` | `Result<(), TaskError>`: whether the task was accepted |
/// | `wait` | the declared `Result<T, E>`, after blocking; arguments may borrow |
/// | `async fn f() -> T` | `Result<T, TaskError>`, without ever blocking the executor |
///
/// | Argument | Meaning |
/// |---|---|
/// | `pool = "io"` | The pool. Required |
/// | `fallback = "cpu"` | The pool to use if the application does not declare that one |
/// | `timeout = "2s"` | A deadline from the call to its result, which the tasks that it causes inherit |
/// | `retry = 3`, `retry_if = path` | After an `Err` that `path(&error)` accepts, runs again with cloned arguments |
/// | `tenant = expr` | Waiting tenants take turns |
/// | `priority = expr` | Higher runs first. The pool needs `queue: priority` |
/// | `key = expr` | Calls with equal keys run one at a time, in order |
/// | `delay = expr` | A `Duration` to wait first. The pool needs `queue: delay` |
/// | `queue_timeout = "2s"` | The call expires unless it starts in this time |
/// | `name = "load"` | The name in errors and statistics; by default the function's path |
/// | `crate = path` | Where `pool-runtime` is, if it has been renamed |
///
/// An `expr` is evaluated by the caller, and may use the function's arguments.
///
/// On a trait or an `impl`, a bare `#[pooled]` expands the methods' attributes before those that
/// follow it, as `#[automock]` needs.
///
/// ```
/// use pool_runtime::pooled;
/// use std::{fs, io, path::{Path, PathBuf}};
///
/// #[pooled(pool = "io")]
/// fn is_dir(path: PathBuf) -> bool {
///     path.is_dir()
/// }
///
/// #[pooled(pool = "io", detach, key = user)]
/// fn audit(user: u64, action: String) {
///     println!("{user}: {action}");
/// }
///
/// #[pooled(pool = "io", wait)]
/// fn size(path: &Path) -> io::Result<u64> {
///     Ok(fs::metadata(path)?.len())
/// }
///
/// assert!(is_dir(".".into()).join()?);
/// audit(7, "login".into())?;
/// size(".".as_ref())?;
/// # Ok::<(), io::Error>(())
/// ```
#[proc_macro_attribute]
pub fn pooled(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand("pooled", arguments, item, pooled::expand)
}

/// Runs a function with no arguments, `async` or not, on a schedule, from `init` or `#[main]` on.
/// `schedules:` in `pools.yaml` can override or disable it.
///
/// | Argument | Meaning |
/// |---|---|
/// | `every = "30s"` | The time between starts |
/// | `fixed_delay = "30s"` | The time from one run's end to the next one's start |
/// | `cron = "0 3 * * *"`, `zone = "Europe/Paris"` | The times to run; the zone is UTC by default |
/// | `initial_delay = "0s"` | The time until the first run; one period by default |
/// | `missed = "skip"` | Or `once` or `burst`: what to do about runs that fell due while late |
/// | `jitter = "5s"` | Each run is put off by a random time up to this long |
/// | `timeout = "1m"` | A deadline for each run |
/// | `pool = "timers"` | The pool |
/// | `name = "sweep"` | Its unique name; by default the function's |
/// | `crate = path` | Where `pool-runtime` is, if it has been renamed |
///
/// ```
/// #[pool_runtime::scheduled(every = "30s")]
/// fn sweep() -> std::io::Result<()> {
///     println!("{} files", std::fs::read_dir(".")?.count());
///     Ok(())
/// }
/// ```
#[proc_macro_attribute]
pub fn scheduled(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand("scheduled", arguments, item, scheduled::expand)
}

/// Calls `init` before `main`, and finishes accepted work after it. A bad configuration is shown
/// and ends the process with code 2; abandoned work makes the code 1.
///
/// | Argument | Meaning |
/// |---|---|
/// | `signals` | The first SIGTERM or Ctrl-C stops schedules and resolves `shutdown_requested()`; a second exits |
/// | `config = path::to::function` | A `fn() -> Figment` in place of `pools.yaml`, called again at each reload |
/// | `embed = "pools.yaml"` | Compiles this file in, under any that is found. The path starts at `Cargo.toml` |
/// | `crate = path` | Where `pool-runtime` is, if it has been renamed |
///
/// It goes before or after `#[tokio::main]`. If the body calls `pool_runtime::init_with`, by that
/// path, it leaves loading the configuration to that call.
///
/// ```standalone_crate
/// #[pool_runtime::main]
/// fn main() -> Result<(), Box<dyn std::error::Error>> {
///     Ok(pool_runtime::pool("io")?.execute(|| println!("this is not lost"))?)
/// }
/// ```
#[proc_macro_attribute]
pub fn main(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand("main", arguments, item, entry::expand)
}

/// Registers `fn(Ticket, &Pool)` as a rejection policy, for `rejection: <name>`.
///
/// ```
/// use pool_runtime::{Pool, Ticket};
///
/// #[pool_runtime::rejection_handler(name = "log_and_drop")]
/// fn log_and_drop(job: Ticket, pool: &Pool) {
///     eprintln!("{} has no room for {}", pool.name(), job.function());
/// }
/// ```
#[proc_macro_attribute]
pub fn rejection_handler(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand_part(Kind::Handler, arguments, item)
}

/// Registers `fn(WorkerThread) -> io::Result<JoinHandle<()>>`, for `threads.factory: <name>`.
///
/// ```
/// use std::{io, thread::JoinHandle};
///
/// #[pool_runtime::thread_factory(name = "plain")]
/// fn plain(worker: pool_runtime::WorkerThread) -> io::Result<JoinHandle<()>> {
///     worker.builder().spawn(|| worker.run())
/// }
/// ```
#[proc_macro_attribute]
pub fn thread_factory(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand_part(Kind::Factory, arguments, item)
}

/// Registers `fn() -> impl WorkQueue`, for `queue: <name>`. It is called once for each pool. The
/// trait `WorkQueue` has an example.
#[proc_macro_attribute]
pub fn work_queue(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand_part(Kind::Queue, arguments, item)
}

/// Registers `fn() -> impl PoolHooks`, for `hooks: [<name>]`. It is called once for each pool. The
/// trait `PoolHooks` has an example.
#[proc_macro_attribute]
pub fn pool_hooks(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand_part(Kind::Hooks, arguments, item)
}

/// Registers `fn() -> impl Propagator`, which carries another crate's thread-local into the tasks
/// of every pool. It is called once. The trait `Propagator` has an example.
#[proc_macro_attribute]
pub fn propagator(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand("propagator", arguments, item, propagator::expand)
}

fn expand_part(kind: Kind, arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(kind.attribute(), arguments, item, |arguments, function, errors| {
        part::expand(kind, arguments, function, errors)
    })
}

fn expand(
    attribute: &str,
    arguments: TokenStream,
    item: TokenStream,
    expand: impl FnOnce(proc_macro2::TokenStream, Function, &mut Errors) -> proc_macro2::TokenStream,
) -> TokenStream {
    item::expand(attribute, arguments.into(), item.into(), expand).into()
}
