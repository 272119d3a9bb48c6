//! Checks and explains `pools.yaml`, and shows and controls the pools of a running program.

fn main() -> std::process::ExitCode {
    pool_runtime::__private::poolctl()
}
