//! The memory of a cell: a header, and behind it the *stage*, which holds first a closure and then
//! a value or an error. `cell` says who may touch it when.
//!
//! Where each of the three lies depends only on its own type. So a handle reads its value directly,
//! and the only code made for each closure is its call.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::mem::{ManuallyDrop, needs_drop, offset_of};
use std::ptr::NonNull;

use super::blocks::Supply;
use super::side::Side;
use super::{Body, Place, Report, TaskError};
use crate::report;
use crate::sync::atomic::{AtomicU32, AtomicU64};
use crate::sync::{Lock, MODELLED, Moment, UnsafeCell};

const _: () = assert!(MODELLED || size_of::<Header>() <= 64, "most cells fit the smallest block");

pub(super) struct Header {
    pub state: AtomicU32,
    holds: UnsafeCell<Holds>,
    pub place: AtomicU64,
    /// When whoever waits for the task stops waiting.
    pub deadline: AtomicU64,
    vtable: &'static Vtable,
    pub side: Lock<Side, 0>,
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Closure,
    Value,
    Error,
    Nothing,
}

#[repr(C)]
struct Holding<X> {
    header: Header,
    content: X,
}

/// Never made: it gives a cell its size and alignment.
#[repr(C)]
union Cell<F, T> {
    closure: ManuallyDrop<Holding<F>>,
    value: ManuallyDrop<Holding<T>>,
    error: ManuallyDrop<Holding<TaskError>>,
}

struct Vtable {
    /// Runs the closure, and returns what the stage then holds.
    call: unsafe fn(RawCell, &mut Report) -> Holds,
    drop_closure: Option<unsafe fn(RawCell)>,
    drop_value: Option<unsafe fn(RawCell)>,
    supply: Supply,
}

impl<F: Body<Output = T>, T> Cell<F, T> {
    const VTABLE: Vtable = Vtable {
        call: Self::call,
        drop_closure: if needs_drop::<F>() { Some(RawCell::drop_content::<F>) } else { None },
        drop_value: if needs_drop::<T>() { Some(RawCell::drop_content::<T>) } else { None },
        supply: Supply::of(Layout::new::<Self>()),
    };

    /// # Safety
    ///
    /// The stage has an `F`, which nothing else will use or drop.
    unsafe fn call(cell: RawCell, report: &mut Report) -> Holds {
        // SAFETY: the caller's promise. The closure has moved out before anything moves in.
        unsafe {
            match cell.content::<F>().read().run(report) {
                Ok(value) => (cell.content::<T>().write(value), Holds::Value).1,
                Err(again) => (cell.content::<F>().write(again), Holds::Closure).1,
            }
        }
    }
}

/// Every unsafe method needs the cell to be alive, and all but `header` need the right to its stage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RawCell(NonNull<Header>);

impl RawCell {
    /// Also returns the address of a cell that will probably be made a few after this, or 0.
    #[inline(always)]
    pub fn new<F: Body<Output = T>, T>(closure: F, state: u32) -> (Self, usize) {
        let (memory, later) = Cell::<F, T>::VTABLE.supply.allocate();
        let header = Header {
            state: AtomicU32::new(state),
            place: AtomicU64::new(Place::InTransit.pack()),
            deadline: AtomicU64::new(Moment::NEVER.0),
            vtable: &Cell::<F, T>::VTABLE,
            holds: UnsafeCell::new(Holds::Closure),
            side: Lock::new(Side::default()),
        };
        // SAFETY: the memory is fit for a `Cell`, and unused.
        unsafe { memory.cast().write(Holding { header, content: closure }) };
        (Self(memory.cast()), later)
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub unsafe fn header(&self) -> &Header {
        // SAFETY: the cell is alive.
        unsafe { self.0.as_ref() }
    }

    /// Where the stage keeps an `X`, which is one of the cell's three types.
    #[inline(always)]
    fn content<X>(self) -> *mut X {
        self.0.as_ptr().wrapping_byte_add(offset_of!(Holding<X>, content)).cast()
    }

    /// Records what the stage holds, and returns what it held. The caller now owns that.
    #[inline(always)]
    unsafe fn hold(self, holds: Holds) -> Holds {
        // SAFETY: the right to the stage.
        unsafe { self.header().holds.with_mut(|it| it.replace(holds)) }
    }

    #[inline(always)]
    unsafe fn holds(self) -> Holds {
        // SAFETY: the right to the stage.
        unsafe { self.header().holds.with(|it| *it) }
    }

    unsafe fn drop_content<X>(self) {
        // SAFETY: the caller owns an `X` that lies there.
        unsafe { self.content::<X>().drop_in_place() }
    }

    /// Calls the closure, if it is still there, and keeps its value. A panic leaves nothing.
    #[inline(always)]
    pub unsafe fn call(self, report: &mut Report) {
        // SAFETY: the closure is there, and is disowned before it is used.
        unsafe {
            if self.holds() == Holds::Closure {
                self.hold(Holds::Nothing);
                self.hold((self.header().vtable.call)(self, report));
            }
        }
    }

    #[inline(always)]
    pub unsafe fn has_closure(self) -> bool {
        // SAFETY: the right to the stage.
        unsafe { self.holds() == Holds::Closure }
    }

    /// Drops what the stage holds, reporting an error, and leaves `error` in it, or nothing.
    #[inline(never)]
    pub unsafe fn replace(self, error: Option<TaskError>) {
        // SAFETY: each function is the one for what is there, which is disowned before it is used.
        unsafe {
            let vtable = self.header().vtable;
            let dispose = match self.hold(Holds::Nothing) {
                Holds::Closure => vtable.drop_closure,
                Holds::Value => vtable.drop_value,
                Holds::Error => Some(Self::report_error as unsafe fn(Self)),
                Holds::Nothing => None,
            };
            if let Some(dispose) = dispose {
                report::contain("the destructor of a task or its result", || dispose(self));
            }
            if let Some(error) = error {
                self.content::<TaskError>().write(error);
                self.hold(Holds::Error);
            }
        }
    }

    unsafe fn report_error(self) {
        // SAFETY: the caller owns an error that lies there.
        unsafe { self.content::<TaskError>().read() }.report_unread();
    }

    /// Moves out the result, if there is one. `T` is the type that the cell was made with.
    #[inline(always)]
    pub unsafe fn take<T>(self) -> Option<Result<T, TaskError>> {
        // SAFETY: what is read is there, and is disowned.
        unsafe {
            if self.holds() == Holds::Value {
                self.hold(Holds::Nothing);
                return Some(Ok(self.content::<T>().read()));
            }
            self.take_error().map(Err)
        }
    }

    #[cold]
    unsafe fn take_error(self) -> Option<TaskError> {
        // SAFETY: as for `take`.
        unsafe {
            (self.holds() == Holds::Error).then(|| {
                self.hold(Holds::Nothing);
                self.content::<TaskError>().read()
            })
        }
    }

    /// Nothing else refers to the cell.
    #[inline(never)]
    pub unsafe fn free(self) {
        // SAFETY: the caller's promise; the memory came from this `supply`.
        unsafe {
            if self.holds() != Holds::Nothing {
                self.replace(None);
            }
            let supply = self.header().vtable.supply;
            self.0.drop_in_place();
            supply.free(self.0.cast());
        }
    }
}
