// The function keeps its new signature, so its callers have nothing to complain of.
#[pool_runtime::pooled(pol = "io")]
fn length(text: String) -> usize {
    text.len()
}

fn main() {
    let _length: usize = length(String::new()).join().unwrap();
}
