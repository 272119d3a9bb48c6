#[pool_runtime::rejection_handler(name = "few")]
fn too_few(_job: pool_runtime::Ticket) {}

#[pool_runtime::work_queue(name = "generic")]
fn generic<T>() {}

#[pool_runtime::main(signal)]
fn misspelt() {}

fn main() {}
