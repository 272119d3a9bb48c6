use pool_runtime::scheduled;

#[scheduled]
fn never() {}

#[scheduled(every = "1s", cron = "* * * * *")]
fn two_rules() {}

#[scheduled(every = "1s", zone = "UTC")]
fn stray_zone() {}

#[scheduled(fixed_delay = "1s", missed = "once")]
fn stray_missed() {}

#[scheduled(every = 30)]
fn no_unit() {}

#[scheduled(every = "1s")]
fn with_argument(_id: u32) {}

#[scheduled(every = "1s")]
async fn asynchronous() {}

// Each function is still there, so its callers have nothing to complain of.
fn main() {
    never();
    two_rules();
    stray_zone();
    stray_missed();
    no_unit();
    with_argument(1);
    let _future = asynchronous();
}
