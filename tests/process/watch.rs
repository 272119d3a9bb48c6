use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use crate::program::{Running, Setup, program};
use crate::support::assert_mentions;

fn file(max: u32) -> String {
    format!("watch: true\npools:\n  io:\n    core: 1\n    max: {max}\n")
}

fn await_max(running: &Running, old: u32, new: u32) {
    assert_eq!(running.await_log("pools.io.max: "), format!("{old} -> {new}"));
    assert_eq!(running.ask("max"), new.to_string());
}

/// Starts with a `max` of 2 and changes it to 3, after which the watcher's own first read is past.
fn watching(setup: Setup, path: &str) -> Running {
    let running = setup.start();
    running.ask("max");
    fs::write(running.path().join(path), file(3)).unwrap();
    await_max(&running, 2, 3);
    running
}

#[test]
fn writes_in_place_and_renames_over_are_followed_and_bad_files_are_not() {
    let running = program("managed").file("pools.yaml", &file(2)).start();
    let (path, draft) = (running.path().join("pools.yaml"), running.path().join("draft"));
    assert_eq!(running.ask("max"), "2");
    fs::write(&path, file(3)).unwrap();
    await_max(&running, 2, 3);
    for max in [4, 5] {
        fs::write(&draft, file(max)).unwrap();
        fs::rename(&draft, &path).unwrap();
        await_max(&running, max - 1, max);
    }
    for (bad, reason) in [
        (Some(""), "the file is empty"),
        (Some("watch: true\npools: { io: { max: x"), "pools.yaml:2"),
        (None, "cannot read"),
    ] {
        bad.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        running.await_log("was not reloaded");
        running.await_log(reason);
        assert_eq!(running.ask("max"), "5");
    }
    fs::write(&path, file(6)).unwrap();
    await_max(&running, 5, 6);
    assert_eq!(running.ask("scheduled"), "1");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_is_not_read_while_it_is_half_written() {
    let running = watching(program("managed").file("pools.yaml", &file(2)), "pools.yaml");
    let mut writer = fs::File::create(running.path().join("pools.yaml")).unwrap();
    writer.write_all(file(6).trim_end().as_bytes()).unwrap();
    // Several times the watcher's quiet period, in which it would have read `6`.
    std::thread::sleep(std::time::Duration::from_millis(400));
    writer.write_all(b"4\n").unwrap();
    drop(writer);
    await_max(&running, 3, 64);
}

#[test]
fn a_reload_gives_the_warnings_that_a_start_would() {
    let with = |defaults| format!("{}defaults: {{ {defaults} }}\n", file(2));
    let running = program("managed").file("pools.yaml", &with("preset: cached")).start();
    running.ask("max");
    fs::write(running.path().join("pools.yaml"), with("preset: cached, max: 9")).unwrap();
    assert_mentions(running.await_log("outranks this"), &["`max`"]);
}

#[test]
fn the_link_swap_of_a_config_map_is_followed() {
    let setup = program("managed").env("POOLS_CONFIG", "mount/pools.yaml");
    let mount = setup.path().join("mount");
    let publish = |max: u32| {
        fs::create_dir_all(mount.join(format!("..{max}"))).unwrap();
        fs::write(mount.join(format!("..{max}/pools.yaml")), file(max)).unwrap();
        symlink(format!("..{max}"), mount.join("..data_tmp")).unwrap();
        fs::rename(mount.join("..data_tmp"), mount.join("..data")).unwrap();
    };
    publish(2);
    symlink("..data/pools.yaml", mount.join("pools.yaml")).unwrap();
    let running = setup.start();
    running.ask("max");
    for max in 3..7 {
        publish(max);
        // At first the old copy stays, so that its removal cannot be what is noticed.
        if max > 4 {
            fs::remove_dir_all(mount.join(format!("..{}", max - 1))).unwrap();
        }
        await_max(&running, max - 1, max);
    }
}

#[test]
fn a_directory_that_goes_and_comes_back_is_followed() {
    let setup = program("managed").env("POOLS_CONFIG", "etc/app/pools.yaml");
    let etc = setup.path().join("etc");
    let publish = |max| {
        fs::create_dir_all(etc.join("app")).unwrap();
        fs::write(etc.join("app/pools.yaml"), file(max)).unwrap();
    };
    publish(2);
    let running = setup.start();
    running.ask("max");
    fs::remove_dir_all(&etc).unwrap();
    running.await_log("was not reloaded");
    publish(3);
    await_max(&running, 2, 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_directory_swapped_by_rename_is_followed_at_any_level_and_so_are_later_edits() {
    let setup = program("managed").env("POOLS_CONFIG", "etc/app/pools.yaml");
    let root = setup.path().to_owned();
    let publish = |directory: &str, max| {
        fs::create_dir_all(root.join(directory)).unwrap();
        fs::write(root.join(directory).join("pools.yaml"), file(max)).unwrap();
    };
    publish("etc/app", 2);
    let running = watching(setup, "etc/app/pools.yaml");
    for (swapped, draft, max) in [("etc/app", "new", 4), ("etc", "new/app", 6)] {
        publish(draft, max);
        fs::rename(root.join(swapped), root.join(format!("old-{max}"))).unwrap();
        fs::rename(root.join("new"), root.join(swapped)).unwrap();
        await_max(&running, max - 1, max);
        publish("etc/app", max + 1);
        await_max(&running, max, max + 1);
    }
}

#[test]
fn a_write_that_a_touch_follows_is_noticed() {
    let running = watching(program("managed").file("pools.yaml", &file(2)), "pools.yaml");
    let path = running.path().join("pools.yaml");
    fs::write(&path, file(4)).unwrap();
    fs::File::open(&path).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
    await_max(&running, 3, 4);
}

/// A hard link has what matters of a bind mount: it is written through another directory.
#[test]
#[cfg(target_os = "linux")]
fn a_write_through_another_directory_is_noticed() {
    let setup = program("managed").file("pools.yaml", &file(2));
    let outside = setup.path().join("host/pools.yaml");
    fs::create_dir(outside.parent().unwrap()).unwrap();
    fs::hard_link(setup.path().join("pools.yaml"), &outside).unwrap();
    let running = watching(setup, "pools.yaml");
    fs::write(outside, file(4)).unwrap();
    await_max(&running, 3, 4);
}

#[test]
fn the_target_of_a_link_may_go_and_come_back() {
    let setup = program("managed");
    let target = setup.path().join("etc/real.yaml");
    fs::create_dir(target.parent().unwrap()).unwrap();
    fs::write(&target, file(2)).unwrap();
    symlink(&target, setup.path().join("pools.yaml")).unwrap();
    let running = watching(setup, "pools.yaml");
    fs::remove_file(&target).unwrap();
    running.await_log("was not reloaded");
    fs::write(&target, file(4)).unwrap();
    await_max(&running, 3, 4);
}

/// A user namespace has limits of its own, so no other process is affected.
#[test]
#[cfg(target_os = "linux")]
fn at_the_inotify_limit_the_program_starts_and_reads_the_file_instead() {
    let confine = "echo 0 > /proc/sys/user/max_inotify_instances && exec \"$0\"";
    let confined = |path: &std::ffi::OsStr| {
        let mut setup = crate::program::tool("unshare").args("--map-root-user sh -c");
        setup.command.arg(confine).arg(path);
        setup
    };
    if !confined("true".as_ref()).command.status().is_ok_and(|status| status.success()) {
        return eprintln!("skipped: this system allows no user namespace");
    }
    let setup = confined(program("managed").command.get_program());
    let running = setup.file("pools.yaml", &file(2)).start();
    running.await_log("so it is read every second");
    for max in [3, 4] {
        fs::write(running.path().join("pools.yaml"), file(max)).unwrap();
        await_max(&running, max - 1, max);
    }
}
