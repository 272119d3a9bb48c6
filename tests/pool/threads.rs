use pool_runtime::Pool;

use crate::support::*;

#[test]
fn threads_have_their_name_and_stack() {
    fn descend(depth: u32) -> u32 {
        let frame = std::hint::black_box([1_u8; 64 << 10]);
        if depth == 0 { 0 } else { descend(depth - 1) + u32::from(frame[depth as usize]) }
    }
    let pool =
        Pool::builder("deep").thread_name("{pool}/{n}").stack_size(64 << 20).build().unwrap();
    // Several times the 2 MiB that a thread has by default.
    assert_eq!(
        pool.submit(|| (thread_name(), descend(100))).join(),
        Ok(("deep/1".to_owned(), 100))
    );
    finish(&pool);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;

    use pool_runtime::{ManualClock, Settings};

    use super::*;

    /// This thread's nice value and CPUs.
    fn scheduling() -> (i32, String) {
        let stat = fs::read_to_string("/proc/thread-self/stat").unwrap();
        let nice = stat.rsplit(") ").next().unwrap().split(' ').nth(16).unwrap().parse().unwrap();
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        (
            nice,
            status
                .lines()
                .find_map(|line| line.strip_prefix("Cpus_allowed_list:"))
                .unwrap()
                .trim()
                .to_owned(),
        )
    }

    #[test]
    fn priority_and_affinity_apply_and_are_not_inherited() {
        let own = scheduling();
        let cpu: usize = own.1.split(['-', ',']).next().unwrap().parse().unwrap();
        let lowly =
            Pool::builder("lowly").core(1).thread_priority(1).affinity(&[cpu]).build().unwrap();
        let other = Pool::builder("other").build().unwrap();
        let lazy = other.clone();
        let (inside, started_from_there) =
            lowly.submit(move || (scheduling(), lazy.submit(scheduling).join())).join().unwrap();
        assert_eq!(inside, (19, cpu.to_string()));
        assert_eq!(started_from_there, Ok(own));

        lowly.reconfigure(Settings::new().thread_priority(2)).unwrap();
        settles_to(Ok(15), || lowly.submit(|| scheduling().0).join());
        finish(&lowly);
        finish(&other);
    }

    #[test]
    fn the_system_shows_the_number_of_a_thread_with_a_long_name() {
        let cases = [
            ("{pool}-{n}", "thumbnails-for-uploads-1", "thumbnails-fo-1"),
            ("{pool}.{n}.v2", "thumbnails-for-uploads.1.v2", "thumbnails-fo.1"),
            ("{n}-{pool}", "1-thumbnails-for-uploads", "1-thumbnails-fo"),
            ("éééééééé-{n}", "éééééééé-1", "éééééé-1"),
        ];
        for (pattern, whole, shown) in cases {
            let pool =
                Pool::builder("thumbnails-for-uploads").thread_name(pattern).build().unwrap();
            let names = || (thread_name(), fs::read_to_string("/proc/thread-self/comm").unwrap());
            assert_eq!(pool.submit(names).join(), Ok((whole.to_owned(), format!("{shown}\n"))));
            finish(&pool);
        }
    }

    #[test]
    fn cancelled_timers_keep_no_thread() {
        let timekeepers = || {
            let name = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("comm")).ok();
            fs::read_dir("/proc/self/task")
                .unwrap()
                .flatten()
                .filter_map(name)
                .filter(|name| name.trim() == "brief-timer")
                .count()
        };
        let clock = ManualClock::new();
        let pool = Pool::builder("brief").clock(&clock).build().unwrap();
        let timer = pool.schedule(secs(1_000_000_000), || ());
        settles_to(1, timekeepers);
        timer.cancel();
        settles_to(0, || (clock.advance(secs(60)), timekeepers()).1);
        assert_eq!(finish(&pool).largest, 0);
    }
}

#[test]
#[cfg(windows)]
fn priority_and_affinity_apply_on_windows() {
    // SAFETY: kernel32 has these, and they fail cleanly on any handle.
    unsafe extern "system" {
        safe fn GetCurrentThread() -> isize;
        safe fn GetThreadPriority(thread: isize) -> i32;
        safe fn SetThreadAffinityMask(thread: isize, mask: usize) -> usize;
    }
    // Setting a mask is how the previous one is read.
    let scheduling =
        || (GetThreadPriority(GetCurrentThread()), SetThreadAffinityMask(GetCurrentThread(), 1));
    let pool = Pool::builder("lowly").core(1).thread_priority(1).affinity(&[0]).build().unwrap();
    assert_eq!(pool.submit(scheduling).join(), Ok((-2, 1)));
    finish(&pool);
}
