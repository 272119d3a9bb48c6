//! The value of `cpus`: the CPUs that the process may run on, or its quota, rounded up.
//!
//! `available_parallelism` will not do on Linux. It rounds a quota down, which leaves part of it
//! unused, and it answers for the calling thread, which at a reload may be a pinned worker.

/// Reads the quota anew, since a container can be resized.
pub(crate) fn available() -> usize {
    #[cfg(target_os = "linux")]
    if let Some(cpus) = cgroup::cpus() {
        return cpus;
    }
    crate::sync::cpus()
}

#[cfg(target_os = "linux")]
mod cgroup {
    use std::fs;
    use std::path::Path;
    use std::sync::OnceLock;

    pub fn cpus() -> Option<usize> {
        static ALLOWED: OnceLock<Option<usize>> = OnceLock::new();
        let of_main_thread = || {
            let allowed = rustix::thread::sched_getaffinity(Some(rustix::process::getpid()));
            Some(allowed.ok()?.count() as usize)
        };
        let _no_fork = crate::platform::fork::postpone();
        let allowed = (*ALLOWED.get_or_init(of_main_thread))?;
        let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
        Some(quota("/sys/fs/cgroup".as_ref(), &groups)?.min(allowed))
    }

    /// The tightest quota of the process's group and those above it, or `usize::MAX` if they have
    /// none. `None` if the groups are not under `root`.
    fn quota(root: &Path, groups: &str) -> Option<usize> {
        let of_line = |line: &str| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let (mount, files): (_, &[_]) = match controllers {
                "" => (root.to_owned(), &["cpu.max"]),
                _ if controllers.split(',').any(|it| it == "cpu") => {
                    (root.join("cpu"), &["cpu.cfs_quota_us", "cpu.cfs_period_us"])
                }
                _ => return None,
            };
            let of_group = |group: &Path| {
                let read = |name| fs::read_to_string(mount.join(group).join(name)).ok();
                let text = files.iter().map(read).collect::<Option<Vec<_>>>()?.join(" ");
                let mut numbers = text.split_whitespace().map(str::parse::<usize>);
                Some(match (numbers.next()?, numbers.next()?) {
                    (Ok(time @ 1..), Ok(period @ 1..)) => time.div_ceil(period),
                    _ => usize::MAX,
                })
            };
            Path::new(group.trim_prefix('/')).ancestors().filter_map(of_group).min()
        };
        groups.lines().filter_map(of_line).min()
    }

    #[test]
    fn the_tightest_quota_is_rounded_up_and_read_anew() {
        let root = std::env::temp_dir().join(format!("pool-cgroup-{}", std::process::id()));
        let _tidy = std::mem::DropGuard::new(&root, |root| drop(fs::remove_dir_all(root)));
        let write = |path: &str, text: &str| {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        };
        let (version_2, version_1) =
            ("0::/pod/app\n", "3:cpuset:/\n2:cpu,cpuacct:/docker/1\n0::/\n");
        assert_eq!(quota(&root, version_2), None);
        write("pod/app/cpu.max", "max 100000\n");
        assert_eq!(quota(&root, version_2), Some(usize::MAX));
        for (time, cpus) in [(150_000, 2), (20_000, 1), (400_000, 4)] {
            write("pod/cpu.max", &format!("{time} 100000\n"));
            assert_eq!(quota(&root, version_2), Some(cpus));
        }
        // A container sees its own group at the root of the mount.
        write("cpu/cpu.cfs_period_us", "100000\n");
        for (time, cpus) in [("-1\n", usize::MAX), ("250000\n", 3)] {
            write("cpu/cpu.cfs_quota_us", time);
            assert_eq!(quota(&root, version_1), Some(cpus));
        }
    }
}
