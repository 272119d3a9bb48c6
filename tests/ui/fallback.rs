// The function keeps its new signature, so its callers have nothing to complain of.
#[pool_runtime::pooled(pol = "io")]
//~ pol => unknown argument `pol`; expected one of `pool`
fn length(text: String) -> usize {
    text.len()
}

fn callers() {
    let _length: usize = length(String::new()).join().unwrap();
}
