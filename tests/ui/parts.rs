#[pool_runtime::rejection_handler(name = "few")]
fn too_few(_job: pool_runtime::Ticket) {}
//~ _job: pool_runtime::Ticket => `#[rejection_handler]` goes on a plain function such as `fn too_few(job: Ticket, pool: &Pool)`

#[pool_runtime::work_queue(name = "generic")]
fn generic<T>() {}
//~ <T> => `#[work_queue]` goes on a plain function such as `fn generic() -> impl WorkQueue`

#[pool_runtime::main(signal)]
//~ signal => unknown argument `signal`; expected one of `signals`
fn misspelt() {}

// Each function is still there, so its callers have nothing to complain of.
fn callers() {
    let _call = |job| too_few(job);
    generic::<u8>();
    misspelt();
}

#[pool_runtime::propagator]
async fn asynchronous() {}
//~ async => remove `async`

#[pool_runtime::propagator(name = "x")]
//~ name => unknown argument `name`
fn named() {}

#[pool_runtime::propagator]
fn no_propagator() -> u8 { 7 }
//~ u8 => E0277
