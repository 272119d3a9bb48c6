//! Values of which each worker has its own.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::error::Error;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{fmt, ptr, thread};

use crate::{report, unwind};

thread_local!(static IDLE: RefCell<Vec<Idle>> = const { RefCell::new(Vec::new()) });

/// A value that this thread has made, and is not using.
struct Idle {
    owner: Owner,
    value: Option<Box<dyn Any>>,
}

/// The address of a `WorkerLocal`, and its type, since constants of two types may share one.
type Owner = (usize, TypeId);

/// A panic would abort the process here, as the thread ends.
impl Drop for Idle {
    fn drop(&mut self) {
        if let Err(panic) = unwind::catch(|| drop(self.value.take())) {
            report::error(format_args!("dropping a `WorkerLocal` value panicked: {panic}"));
        }
    }
}

/// One connection or buffer for each worker, made at its first use and dropped when the worker
/// retires. The value need not be `Send`.
///
/// If the initialiser fails, that use gets the error, and the next one tries again. A use within
/// another on the same thread gets a second value. A thread that is no worker, as under
/// `caller_runs`, has its own until it ends.
///
/// ```
/// use pool_runtime::{WorkerLocal, pooled};
/// use std::{fs::File, io, io::Read, io::Seek};
///
/// static MANIFEST: WorkerLocal<File, io::Error> = WorkerLocal::new(|| File::open("Cargo.toml"));
///
/// #[pooled(pool = "io")]
/// fn byte_at(offset: u64) -> io::Result<u8> {
///     let (mut file, mut byte) = (MANIFEST.get()?, [0]);
///     file.seek(io::SeekFrom::Start(offset))?;
///     file.read_exact(&mut byte)?;
///     Ok(byte[0])
/// }
///
/// assert_eq!(byte_at(0).join()??, b'[');
/// # Ok::<(), io::Error>(())
/// ```
pub struct WorkerLocal<T, E = Box<dyn Error + Send + Sync>> {
    init: fn() -> Result<T, E>,
}

impl<T: 'static, E> WorkerLocal<T, E> {
    /// For a `static`. Each worker calls `init` when it first needs a value.
    pub const fn new(init: fn() -> Result<T, E>) -> Self {
        Self { init }
    }

    /// Borrows this thread's value until the guard is dropped.
    ///
    /// # Errors
    ///
    /// If a value had to be made, and the initialiser failed.
    pub fn get(&'static self) -> Result<WorkerLocalGuard<T>, E> {
        let owner = (ptr::from_ref(self).addr(), TypeId::of::<T>());
        let idle = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            let index = idle.iter().rposition(|it| it.owner == owner)?;
            idle.remove(index).value.take()?.downcast().ok()
        });
        let value = idle.ok().flatten().map_or_else(|| (self.init)().map(Box::new), Ok)?;
        Ok(WorkerLocalGuard { owner, value: Some(value), on_this_thread: PhantomData })
    }

    /// Calls `use_it` with this thread's value.
    ///
    /// # Errors
    ///
    /// As for [`get`](Self::get).
    pub fn with<R>(&'static self, use_it: impl FnOnce(&mut T) -> R) -> Result<R, E> {
        Ok(use_it(&mut *self.get()?))
    }
}

impl<T, E> fmt::Debug for WorkerLocal<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerLocal").finish_non_exhaustive()
    }
}

/// The use of a [`WorkerLocal`]'s value. Dropping this keeps the value for the thread's next task,
/// unless that happens in a panic, which may have left it half changed.
pub struct WorkerLocalGuard<T: 'static> {
    owner: Owner,
    /// `None` only while the guard is dropped.
    value: Option<Box<T>>,
    on_this_thread: PhantomData<*const ()>,
}

impl<T> WorkerLocalGuard<T> {
    /// Drops the value, such as a connection that has broken, so that the next use makes another.
    pub fn discard(mut guard: Self) {
        guard.value = None;
    }
}

impl<T> Deref for WorkerLocalGuard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("a guard has its value")
    }
}

impl<T> DerefMut for WorkerLocalGuard<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("a guard has its value")
    }
}

impl<T> Drop for WorkerLocalGuard<T> {
    fn drop(&mut self) {
        let Some(value) = self.value.take() else { return };
        let idle = Idle { owner: self.owner, value: Some(value) };
        if !thread::panicking() {
            // On a thread that is ending, the value is dropped with the closure.
            let _ = IDLE.try_with(|all| all.borrow_mut().push(idle));
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for WorkerLocalGuard<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
