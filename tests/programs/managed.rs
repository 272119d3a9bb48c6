//! A program under `#[main(signals)]`. Each line on stdin is a command.

use std::time::Duration;

use pool_runtime::{pooled, scheduled};

#[pooled(pool = "io", detach)]
fn late() {
    std::thread::sleep(Duration::from_millis(50));
    println!("finished");
}

#[pooled(pool = "io", detach)]
fn stuck() {
    println!("stuck");
    std::thread::sleep(Duration::from_secs(60));
}

#[pooled(pool = "io", name = "<img src=x onerror=\"document.title='hacked'\">\\\n")]
fn hostile() {
    panic!("<script>document.title = 'hacked'</script>");
}

#[scheduled(every = "1h", initial_delay = "0s")]
fn at_startup() {
    eprintln!("a schedule ran");
}

#[pool_runtime::main(signals)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    eprintln!("main began");
    for line in std::io::stdin().lines() {
        match line?.as_str() {
            "late" => late()?,
            "stuck" => stuck()?,
            "hostile" => println!("{}", hostile().join().is_err()),
            "max" => println!("{}", pool_runtime::pool("io")?.stats().max),
            "scheduled" => println!("{}", pool_runtime::pool("timers")?.stats().scheduled),
            "await-signal" => pool_runtime::shutdown_requested().wait(),
            "fail" => return Err("as asked".into()),
            other => panic!("{other}"),
        }
    }
    Ok(())
}
