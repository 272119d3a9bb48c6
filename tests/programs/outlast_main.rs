/// Starts a task that needs the runtime's timers after `main` has returned.
pub fn start() -> Result<(), pool_runtime::TaskError> {
    let runtime = tokio::runtime::Handle::current();
    pool_runtime::pool("io").unwrap().execute(move || {
        runtime.block_on(async { tokio::time::sleep(std::time::Duration::from_millis(50)).await });
        println!("finished");
    })
}
