//! `poolctl` and the admin endpoint, from outside the process. This builds the service example.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::operations::{file_with, time};

const SERVICE_POOLS: &str = "  db: {}\n  mail: {}\n";

/// The service example, until this is dropped.
struct Service {
    child: Child,
    admin: String,
}

impl Service {
    fn start(mut command: Command) -> Self {
        let mut child = command.arg("0").stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = |line: String| Some(line.split_once("endpoint is at http://")?.1.to_owned());
        let admin = log.find_map(address).expect("the service starts");
        std::thread::spawn(move || log.count());
        Self { child, admin }
    }

    fn scrape(&self) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.admin).unwrap(), Vec::new());
        stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_end(&mut answer).unwrap();
        assert!(answer.ends_with(b"# EOF\n"));
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

pub fn commands() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("commands");
    let build = "build --release -p pool-examples -p pool-runtime --all-features --example service --bin poolctl";
    succeed(Command::new(env!("CARGO")).args(build.split(' ')).arg("--target-dir").arg(&target));
    let file = target.join("pools.yaml");
    let program = |name: &str| {
        let mut command = Command::new(target.join("release").join(name));
        command.env("POOLS_CONFIG", &file).env("POOLS_ADMIN__LISTEN", "127.0.0.1:0");
        command.env("POOLS_ADMIN__TOKEN", "only-for-the-benchmark");
        command
    };
    let poolctl = |words: &str| succeed(program("poolctl").args(words.split(' ')));

    println!(
        "| pools; ms: median, p99 | `check` | `explain` | `status` | `set` | `GET /metrics` |"
    );
    println!("|--:|--:|--:|--:|--:|--:|");
    for (pools, rounds) in [(3, 100), (100, 100), (1000, 30)] {
        std::fs::write(&file, file_with(pools) + SERVICE_POOLS).unwrap();
        let service = Service::start(program("examples/service"));
        let url = format!("--url http://{}", service.admin);
        let times = [
            time(rounds, |_| poolctl("check")),
            time(rounds, |_| poolctl("explain")),
            time(rounds, |_| poolctl(&format!("status {url}"))),
            time(rounds, |round| poolctl(&format!("set {url} pool0 max={}", 70 + round))),
            time(rounds, |_| service.scrape()),
        ];
        println!("| {pools} | {} |", times.join(" | "));
    }
}
