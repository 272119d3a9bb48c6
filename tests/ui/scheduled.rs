use pool_runtime::scheduled;

#[scheduled]
//~ #[scheduled] => say when it runs: `every = "30s"`, `fixed_delay = "30s"` or `cron = "0 3 * * *"`
fn never() {}

#[scheduled(every = "1s", cron = "* * * * *")]
//~ cron => `cron` does not go with `every`; keep one
fn two_rules() {}

#[scheduled(every = "1s", zone = "UTC")]
//~ zone => `zone` has no effect with `every`; remove it
fn stray_zone() {}

#[scheduled(fixed_delay = "1s", missed = "once")]
//~ missed => `missed` has no effect with `fixed_delay`; remove it
fn stray_missed() {}

#[scheduled(every = 30)]
//~ 30 => write this as `every = "30s"`
fn no_unit() {}

#[scheduled(every = "1s")]
fn with_argument(_id: u32) {}
//~ _id: u32 => `#[scheduled]` goes on a plain function such as `fn with_argument()`

#[scheduled(every = "1s")]
async fn asynchronous() -> u8 { 7 }
//~ u8 => nobody would receive the `u8`

// Each function is still there, so its callers have nothing to complain of.
fn callers() {
    never();
    two_rules();
    stray_zone();
    stray_missed();
    no_unit();
    with_argument(1);
    let _future = asynchronous();
}
