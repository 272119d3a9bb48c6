#[pool_runtime::rejection_handler(name = "few")]
fn too_few(_job: pool_runtime::Ticket) {}

#[pool_runtime::work_queue(name = "generic")]
fn generic<T>() {}

#[pool_runtime::main(signal)]
fn misspelt() {}

// Each function is still there, so its callers have nothing to complain of.
fn main() {
    let _call = |job| too_few(job);
    generic::<u8>();
    misspelt();
}
