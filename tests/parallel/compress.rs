//! `examples/compress.rs`, run as its users run it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;

use crate::support::*;

/// Cargo builds no example for a single test.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = cargo();
    cargo.args(["build", "--all-features", "--example=compress", "--message-format=json"]);
    let messages = cargo.stderr(Stdio::inherit()).output().unwrap().stdout;
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>();
    let paths = messages.filter_map(|it| Some(PathBuf::from(it.unwrap()["executable"].as_str()?)));
    paths.last().expect("the example builds")
});

fn compress() -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.env("POOLS_CPU__SIZE", "2").stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Starts on an endless input, and returns once there is output.
fn start_endless() -> Child {
    let mut command = compress();
    // A shell has its background jobs ignore SIGINT, and their children inherit that.
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let mut child = command.stdin(File::open("/dev/urandom").unwrap()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 1000]).unwrap();
    child
}

fn ended(mut child: Child) -> Output {
    settles_to(true, || child.try_wait().unwrap().is_some());
    child.wait_with_output().unwrap()
}

#[test]
fn gzip_restores_the_input() {
    let (directory, mut dice) = (tempfile::tempdir().unwrap(), Dice(1));
    let [input, output] = ["input", "output.gz"].map(|name| directory.path().join(name));
    let noise: Vec<_> = (0..300_000).map(|_| dice.below(256) as u8).collect();
    let text: String = (0..150_000).map(|_| dice.pick(["pool ", "task ", "queue\n"])).collect();
    for data in [&[][..], b"a", &noise[..128 << 10], &noise, text.as_bytes()] {
        fs::write(&input, data).unwrap();
        let ran = compress().arg(&input).stdout(File::create(&output).unwrap()).output().unwrap();
        assert_eq!((ran.status.code(), &ran.stderr[..]), (Some(0), &[][..]));
        let restored = Command::new("gzip").arg("-dc").arg(&output).output().unwrap();
        assert!(restored.status.success() && restored.stdout == data, "{} bytes", data.len());
    }
    assert!(fs::metadata(&output).unwrap().len() < text.len() as u64 / 5);
}

#[test]
fn memory_is_flat_at_ten_times_the_input() {
    let mut child = compress().stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut peak_kib_after = |mebibytes: usize| {
        child.stdin.as_mut().unwrap().write_all(&vec![0; mebibytes << 20]).unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
        words.nth(1).unwrap().parse::<usize>().unwrap()
    };
    let (small, large) = (peak_kib_after(6), peak_kib_after(54));
    assert!(large < small + (8 << 10), "{small} KiB, then {large} KiB");
    assert!(child.wait().unwrap().success());
}

#[test]
fn it_stops_quietly_at_a_closed_pipe() {
    let mut child = start_endless();
    drop(child.stdout.take());
    let output = ended(child);
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
}

#[test]
fn it_stops_at_ctrl_c() {
    let child = start_endless();
    let kill = format!("kill -INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert_eq!(ended(child).status.signal(), Some(libc::SIGINT));
}

#[test]
fn it_stops_at_an_error_and_says_why() {
    let fails = |command: &mut Command, reason| {
        let output = ended(command.spawn().unwrap());
        assert_eq!(output.status.code(), Some(1));
        assert_mentions(String::from_utf8(output.stderr).unwrap(), &[reason]);
    };
    fails(compress().arg("/dev/urandom").stdout(File::create("/dev/full").unwrap()), "No space");
    fails(compress().arg("/"), "Is a directory");
    fails(compress().arg("missing"), "missing");
}

#[test]
fn it_shows_progress_on_a_terminal() {
    let mut script = Command::new("script");
    script.args(["-qec", r#"head -c 300000 /dev/zero | "$PROGRAM" >/dev/null"#, "/dev/null"]);
    let output = script.env("PROGRAM", &*PROGRAM).env("TERM", "xterm").output().unwrap();
    assert_mentions(String::from_utf8_lossy(&output.stdout), &["128.00 KiB"]);
}
