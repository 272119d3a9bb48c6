//! A program that gets into trouble when it is told to. Each line on stdin is a command and a
//! count, and is answered with `done`.

use std::time::Duration;

use pool_runtime::{Cancelled, pooled, scheduled};

const FOR_EVER: Duration = Duration::from_secs(600);

#[pooled(pool = "io", detach, key = customer.clone())]
fn fetch_invoice(customer: String) {
    drop(customer);
    let _ = pool_runtime::sleep(FOR_EVER);
}

#[pooled(pool = "io", detach)]
fn send_receipt() {}

#[pooled(pool = "cpu", detach)]
fn charge_card() -> Result<(), &'static str> {
    Err("the bank said <b>no</b>")
}

#[pooled(pool = "cpu", detach, name = "<img src=x onerror=\"document.title='hacked'\">\x1b[2J")]
fn hostile() {
    panic!("<script>document.title = 'hacked'</script>");
}

macro_rules! steps {
    ($($name:ident)+) => {
        $(
            #[pooled(pool = "cpu", detach)]
            fn $name() {}
        )+
        const STEPS: &[fn() -> Result<(), pool_runtime::TaskError>] = &[$($name),+];
    };
}

steps!(step1 step2 step3 step4 step5 step6 step7 step8 step9 step10 step11 step12);

#[scheduled(every = "1h", initial_delay = "0s")]
fn sweep() {}

#[scheduled(every = "24h", initial_delay = "24h")]
fn report() -> Result<(), Cancelled> {
    panic!("no printer");
}

#[pool_runtime::main]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    for line in std::io::stdin().lines() {
        let line = line?;
        let (command, count) = line.split_once(' ').ok_or("give a count")?;
        for n in 0..count.parse::<usize>()? {
            // The pool's policy may refuse a task, and that is the point.
            let _ = match command {
                "hang" => fetch_invoice(format!("<i>customer-{n}</i>")),
                "send" => send_receipt(),
                "send-from-a-thread" => {
                    std::thread::spawn(send_receipt);
                    Ok(())
                }
                "fail" => charge_card(),
                "hostile" => hostile(),
                "steps" => STEPS[n.min(STEPS.len() - 1)](),
                other => panic!("{other}"),
            };
        }
        println!("done");
    }
    Ok(())
}
