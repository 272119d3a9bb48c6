//! Hints to the processor's cache.

/// Starts to fetch the cache line at `address` for reading. Any address is allowed.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch is a hint. It reads nothing and cannot fault.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}

/// Starts to take the cache line at `address` from other cores. Any address is allowed.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch_for_write<T>(address: *const T) {
    // SAFETY: as for `prefetch`. Processors without the instruction treat it as a no-op.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
}
