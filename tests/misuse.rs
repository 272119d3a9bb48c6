//! Each misuse of an attribute gives one error, in our words, on the tokens at fault.
//!
//! The files in `ui/` are compiled as part of this one. Under each line that must fail is a comment
//! `//~ tokens => part of the message`. For an error of the compiler's own it gives the code, so
//! that a newer compiler may change its wording.

mod support;
#[cfg(pool_misuse)]
mod ui;

use std::fs;
use std::path::Path;

use serde_json::Value;

#[derive(Debug)]
struct Error {
    file: String,
    line: usize,
    tokens: String,
    text: String,
}

fn expected(root: &Path) -> Vec<Error> {
    let mut errors = Vec::new();
    for entry in fs::read_dir(root.join("tests/ui")).unwrap() {
        let path = entry.unwrap().path();
        for (above, line) in fs::read_to_string(&path).unwrap().lines().enumerate() {
            let Some(comment) = line.trim().strip_prefix("//~ ") else { continue };
            let (tokens, text) = comment.split_once(" => ").unwrap();
            let file = path.file_name().unwrap().to_str().unwrap().to_owned();
            errors.push(Error { file, line: above, tokens: tokens.into(), text: text.into() });
        }
    }
    errors
}

fn reported(root: &Path) -> Vec<Error> {
    let output = support::cargo()
        .args(["rustc", "--test=misuse", "--features=full", "--profile=check"])
        .args(["--message-format=json", "--", "--cfg=pool_misuse"])
        .current_dir(root)
        .output()
        .unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    let error = |line: &str| {
        let message = serde_json::from_str::<Value>(line).unwrap()["message"].take();
        let mut spans = message["spans"].as_array().filter(|_| message["level"] == "error")?.iter();
        let span = spans.find(|span| span["is_primary"] == true)?;
        let (source, number) = (&span["text"][0], |value: &Value| value.as_u64().unwrap() as usize);
        let columns = number(&source["highlight_start"]) - 1..number(&source["highlight_end"]) - 1;
        Some(Error {
            file: Path::new(span["file_name"].as_str()?).file_name()?.to_str()?.to_owned(),
            line: number(&span["line_start"]),
            tokens: source["text"].as_str()?[columns].to_owned(),
            text: format!("{} {}", message["code"]["code"], message["message"].as_str()?),
        })
    };
    str::from_utf8(&output.stdout).unwrap().lines().filter_map(error).collect()
}

#[test]
fn each_misuse_gives_one_error_on_the_tokens_at_fault() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut missing, mut unexpected) = (expected(root), reported(root));
    assert!(!missing.is_empty());
    missing.retain(|wanted| {
        let fits = |it: &mut Error| {
            (&it.file, it.line, &it.tokens) == (&wanted.file, wanted.line, &wanted.tokens)
                && it.text.contains(&wanted.text)
        };
        unexpected.extract_if(.., fits).next().is_none()
    });
    assert!(missing.is_empty() && unexpected.is_empty(), "{missing:#?}\nbut got {unexpected:#?}");
}
