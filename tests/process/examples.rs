use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;

use crate::program::{ROOT_FILE, Running, Setup, http, program};
use crate::support::*;

#[test]
fn dedupe_finds_the_groups_and_follows_the_configuration() {
    let run = |name, value| {
        let large = "x".repeat(700_000);
        let files = [
            ("a", "same"),
            ("b\nb", "same"),
            ("c", "diff"),
            ("d", &large),
            ("e", &large),
            ("f", &format!("{}y", &large[1..])),
            ("lone", ""),
        ];
        let setup = files
            .iter()
            .fold(program("examples/dedupe"), |setup, (name, text)| setup.file(name, text));
        fs::create_dir(setup.path().join("sub")).unwrap();
        symlink("a", setup.path().join("link")).unwrap();
        let ended = setup
            .file("sub/g", "same")
            .env("POOLS_CONFIG", ROOT_FILE)
            .env(name, value)
            .run()
            .expect(0, &["2 groups"]);
        assert_eq!(ended.stdout, "./a\n\"./b\\nb\"\n./sub/g\n\n./d\n./e\n");
        ended.stderr.lines().last().unwrap().split_whitespace().nth(2).unwrap().to_owned()
    };
    assert_eq!(
        [run("POOLS_PROFILE", ""), run("POOLS_PROFILE", "prod"), run("POOLS_IO__MAX", "1")],
        ["16", "128", "1"]
    );
    program("examples/dedupe").args("missing").run().expect(1, &["missing"]);
}

#[test]
#[cfg(target_os = "linux")]
fn dedupe_reports_and_skips_what_it_cannot_read() {
    // Files there all have the size 0, and some can only be written, even by root.
    program("examples/dedupe")
        .args("/proc/sys/vm")
        .run()
        .expect(0, &["skipped /proc/sys/vm/drop_caches", "groups of duplicates"]);
}

#[test]
fn the_walkthrough_goes_from_core_to_queue_to_max_to_rejection() {
    let stdout = program("examples/walkthrough").run().expect(0, &[]).stdout;
    assert_mentions(
        &stdout,
        &[
            "task 3 starts core thread 3",
            "taken\ntask 6 waits in slot 3",
            "full\ntask 7 starts extra thread 4",
            "task 10 is rejected",
        ],
    );
}

/// The service example, and the addresses of its admin endpoint and of itself.
pub fn service(configure: impl FnOnce(Setup) -> Setup) -> (Running, String, String) {
    let running = configure(
        program("examples/service").args("0").env("POOLS_CONFIG", ROOT_FILE).with_admin(),
    )
    .start();
    let (admin, address) = (running.admin_address(), running.await_log("serving at http://"));
    (running, admin, address)
}

#[test]
fn the_service_outruns_its_mail_and_finishes_requests_in_flight_at_sigterm() {
    let (running, admin, address) = service(|setup| {
        setup
            .env("POOLS_SEARCH__QUEUE_TIMEOUT", "none")
            .env("POOLS_MAIL__MAX", "1")
            .env("POOLS_MAIL__QUEUE__CAPACITY", "1")
    });
    let post = || http(&format!("{address}/notes"), &[], Some("text"));
    // Enough at once to outrun the mail, however slowly each is answered.
    let skips_mail = || {
        std::thread::scope(|scope| {
            let posts = [(); 8].map(|()| scope.spawn(|| post().unwrap().1));
            posts.into_iter().any(|it| it.join().unwrap().contains("mail skipped"))
        })
    };
    settles_to(true, skips_mail);
    assert_eq!(http(&format!("{address}/notes/1"), &[], None).unwrap(), (200, "text".to_owned()));
    let search = http(&format!("{address}/search/absent"), &[("tenant", "ann")], None);
    assert_eq!(search.unwrap(), (200, "0 found\n".to_owned()));

    // The server says `100 Continue` once it is handling a request, so these are in flight.
    let begin = |_| {
        let mut stream = TcpStream::connect(&address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(b"POST /notes HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n").unwrap();
        stream.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
        stream
    };
    let in_flight: Vec<_> = (0..20).map(begin).collect();
    let hashed = || {
        let metrics = http(&format!("{admin}/metrics"), &[], None).unwrap().1;
        let count = |line: &str| {
            line.strip_prefix("executor_completed_tasks_total{name=\"cpu\"} ")?.parse::<u64>().ok()
        };
        metrics.lines().find_map(count).unwrap()
    };
    let before = hashed();
    std::thread::scope(|scope| {
        (0..4).for_each(|_| {
            drop(scope.spawn(|| {
                (0..2000).map_while(|_| post().ok()).for_each(|(status, _)| assert_eq!(status, 200))
            }))
        });
        settles_to(true, || hashed() > before);
        running.signal("TERM");
    });
    for mut stream in in_flight {
        stream.write_all(b"last").unwrap();
        assert_mentions(std::io::read_to_string(stream).unwrap(), &["200 OK"]);
    }
    assert_eq!(running.end().expect(0, &[]).stderr, "");
}
