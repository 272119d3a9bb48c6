//! Runs a program in a directory of its own, with no `POOLS_` variables but those given.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Once, mpsc};

use tempfile::TempDir;

use crate::support::*;

pub const TOKEN: &str = "a-token-for-the-tests";
pub const ROOT_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/pools.yaml");

/// The path of a binary or an example of the workspace.
fn locate(name: &str) -> PathBuf {
    static BUILD: Once = Once::new();
    let directory = Path::new(env!("CARGO_BIN_EXE_lazy")).parent().unwrap();
    // Cargo builds neither examples nor another package's binaries for a single test.
    BUILD.call_once(|| {
        let profile =
            directory.file_name().filter(|name| *name != "debug").unwrap_or("dev".as_ref());
        let mut cargo = crate::support::cargo();
        assert!(
            cargo
                .args(["build", "--quiet", "--all-features", "--bins", "--examples"])
                .args(["--profile".as_ref(), profile])
                .args(["--target-dir".as_ref(), directory.parent().unwrap().as_os_str()])
                .status()
                .unwrap()
                .success()
        );
    });
    directory.join(name)
}

pub struct Setup {
    pub command: Command,
    directory: Arc<TempDir>,
}

pub fn program(name: &str) -> Setup {
    tool(locate(name))
}

pub fn tool(path: impl AsRef<Path>) -> Setup {
    let (mut command, directory) = (Command::new(path.as_ref()), tempfile::tempdir().unwrap());
    std::env::vars()
        .filter(|(name, _)| name.starts_with("POOLS_"))
        .for_each(|(name, _)| _ = command.env_remove(name));
    command.current_dir(&directory).env("RUST_BACKTRACE", "0");
    Setup { command, directory: Arc::new(directory) }
}

pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Setup {
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn file(self, name: &str, text: &str) -> Self {
        std::fs::write(self.path().join(name), text).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// The arguments, with spaces between them.
    pub fn args(mut self, words: &str) -> Self {
        self.command.args(words.split(' '));
        self
    }

    pub fn with_admin(self) -> Self {
        self.env("POOLS_ADMIN__LISTEN", "127.0.0.1:0").env("POOLS_ADMIN__TOKEN", TOKEN)
    }

    pub fn start(mut self) -> Running {
        let mut child = self
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (stdout, stderr) =
            (lines(child.stdout.take().unwrap()), lines(child.stderr.take().unwrap()));
        Running { child, stdout, stderr, directory: self.directory }
    }

    pub fn run(self) -> Ended {
        self.start().end()
    }
}

fn lines(stream: impl Read + Send + 'static) -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(stream).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}

pub struct Running {
    child: Child,
    pub stdout: mpsc::Receiver<String>,
    stderr: mpsc::Receiver<String>,
    directory: Arc<TempDir>,
}

impl Running {
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn tell(&self, command: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    pub fn ask(&self, command: &str) -> String {
        self.tell(command);
        self.stdout.recv_timeout(PATIENCE).unwrap()
    }

    /// Waits for a line on stderr that has `text`, and returns what follows that.
    #[track_caller]
    pub fn await_log(&self, text: &str) -> String {
        let mut lines = std::iter::from_fn(|| self.stderr.recv_timeout(PATIENCE).ok());
        lines
            .find_map(|line| Some(line.split_once(text)?.1.to_owned()))
            .unwrap_or_else(|| panic!("`{text}` was never logged"))
    }

    pub fn admin_address(&self) -> String {
        self.await_log("the admin endpoint is at http://")
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Closes stdin, and waits for the end.
    pub fn end(mut self) -> Ended {
        drop(self.child.stdin.take());
        self.await_end()
    }

    pub fn await_end(mut self) -> Ended {
        settles_to(true, || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = [&self.stdout, &self.stderr]
            .map(|lines| lines.iter().map(|line| line + "\n").collect());
        Ended { code: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

impl Ended {
    #[track_caller]
    pub fn expect(self, code: i32, stderr: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        assert_mentions(&self.stderr, stderr);
        self
    }
}

/// The status and body of a request to a server on this machine. A body makes it a POST.
pub fn http(
    url: &str,
    headers: &[(&str, &str)],
    body: Option<&str>,
) -> Result<(u16, String), ureq::Error> {
    let agent: ureq::Agent = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .timeout_global(Some(PATIENCE))
        .build()
        .into();
    let request = ureq::http::Request::builder()
        .uri(format!("http://{url}"))
        .method(if body.is_some() { "POST" } else { "GET" });
    let request = headers
        .iter()
        .fold(request.header("Content-Type", "application/json"), |request, (name, value)| {
            request.header(*name, *value)
        });
    let mut response = agent.run(request.body(body.unwrap_or_default())?)?;
    Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
}
