//! Threads that std has parked in `process::exit`.
//!
//! On Linux, std lets one thread exit, and has any later caller `pause` for ever. That caller runs
//! no hook, so only `/proc` can tell that it is there.
//!
//! The code that it gave is somewhere on its stack, and only the compiler knows where. So we park
//! a thread of our own with a code that we know, see where that went, and read the same places.
//! If the two stacks do not agree, the code is unknown.

use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::sync::mpsc;
use std::time::Duration;
use std::{process, thread};

use rustix::process::Pid;

use crate::platform::OsThread;

/// The code of our own thread: nothing else on a stack is likely to have this value.
const MARKER: i32 = 0x5eed_c0de;
/// How much of a stack is compared, in words. The frames from `process::exit` up take about 16.
const WINDOW: usize = 32;
/// The words past a saved register in which its frame's return address lies.
const FRAME: usize = 3;

pub(crate) struct Parked {
    pub thread: OsThread,
    stack_pointer: u64,
}

impl Parked {
    pub fn all() -> impl Iterator<Item = Self> {
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        threads.filter_map(|entry| {
            Self::find(OsThread(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?))
        })
    }

    fn find(thread: OsThread) -> Option<Self> {
        let path = format!("/proc/self/task/{}/syscall", thread.0.as_raw_nonzero());
        let text = fs::read_to_string(path).ok()?;
        let fields: Vec<_> = text.split_whitespace().collect();
        let [call, first, second, third, _, _, _, stack_pointer, _] = fields[..] else {
            return None;
        };
        let call: libc::c_long = call.parse().ok()?;
        // Newer architectures have no `pause`, and poll nothing for ever instead.
        let polls_nothing = call == libc::SYS_ppoll && [first, second, third] == ["0x0"; 3];
        let pauses = cfg_select! {
            any(target_arch = "x86_64", target_arch = "x86", target_arch = "arm") => {
                call == libc::SYS_pause
            }
            _ => false,
        };
        let stack_pointer = u64::from_str_radix(stack_pointer.trim_prefix("0x"), 16).ok()?;
        (pauses || polls_nothing).then_some(Self { thread, stack_pointer })
    }

    /// The code that this thread gave. Call it only while the exit hook is running.
    pub fn code(&self) -> Option<i32> {
        read_marked(&Self::probe()?.stack()?, &self.stack()?)
    }

    fn probe() -> Option<Self> {
        let (started, has_started) = mpsc::channel();
        let park = move || {
            let _ = started.send(OsThread::current());
            // Through a pointer, so that the call is not inlined and takes the usual path.
            black_box(process::exit as fn(i32) -> !)(MARKER)
        };
        thread::Builder::new().name("pool-probe".into()).spawn::<_, ()>(park).ok()?;
        let thread = has_started.recv().ok()?;
        (0..2000).find_map(|_| {
            thread::sleep(Duration::from_millis(1));
            Self::find(thread)
        })
    }

    fn stack(&self) -> Option<Vec<usize>> {
        let mut bytes = [0; WINDOW * size_of::<usize>()];
        File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, self.stack_pointer).ok()?;
        Some(bytes.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect())
    }
}

/// What `stack` holds where `probe` first holds the marker, if both came there by the same call.
fn read_marked(probe: &[usize], stack: &[usize]) -> Option<i32> {
    // A register's upper half is not part of an `i32`.
    let slot = probe.iter().position(|&word| word as i32 == MARKER)?;
    let is_address = |word: usize| word > usize::from(u16::MAX);
    let mut frame = probe.iter().zip(stack).skip(slot + 1).take(FRAME);
    frame.any(|(&ours, &theirs)| ours == theirs && is_address(ours)).then(|| stack[slot] as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_read_only_from_a_frame_with_the_same_return_address() {
        let probe = [0x40_1000, 0, MARKER as usize, 0x7000_0000, 0x40_2000, 0];
        assert_eq!(read_marked(&probe, &[0x40_1000, 5, 7, 0x7100_0000, 0x40_2000, 0]), Some(7));
        assert_eq!(read_marked(&probe, &[0x40_1000, 5, 7, 0x7100_0000, 0x40_3000, 0]), None);
        assert_eq!(read_marked(&[0x40_1000; 6], &[0x40_1000; 6]), None);
    }
}
