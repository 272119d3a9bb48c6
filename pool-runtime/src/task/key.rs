//! A key or a tenant, of any type.

use std::any::Any;
use std::fmt::{self, Write as _};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

use crate::report;

/// The most of a key that is shown.
const SHOWN: usize = 100;

/// Keys are equal if their values are, and are of one type.
#[derive(Clone)]
pub(crate) enum Key {
    /// An integer, which needs no allocation and has no code of the user's.
    Number {
        kind: u8,
        signed: bool,
        bits: u64,
    },
    Other(Arc<dyn Erased>),
}

pub(crate) trait Erased: Any + Send + Sync {
    fn digest(&self) -> u64;
    fn equals(&self, other: &dyn Any) -> bool;
    fn feed(&self, hasher: &mut dyn Hasher);
}

/// A value, hashed once, outside the pool's locks.
struct Hashed<K>(u64, K);

impl<K: Hash + Eq + Send + Sync + 'static> Erased for Hashed<K> {
    fn digest(&self) -> u64 {
        self.0
    }

    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref::<Self>().is_some_and(|other| other.1 == self.1)
    }

    fn feed(&self, mut hasher: &mut dyn Hasher) {
        self.1.hash(&mut hasher);
    }
}

impl Key {
    #[inline]
    pub fn new(value: impl Hash + Eq + Send + Sync + 'static) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        // The compiler knows the type, so none of these tests is left in the program.
        macro_rules! numbers {
            ($($kind:literal $type:ty),+) => {$(
                if let Some(&number) = (&value as &dyn Any).downcast_ref::<$type>() {
                    return Self::Number { kind: $kind, signed: <$type>::MIN != 0, bits: number as u64 };
                }
            )+};
        }
        numbers!(0 u8, 1 u16, 2 u32, 3 u64, 4 usize, 5 i8, 6 i16, 7 i32, 8 i64, 9 isize);
        Self::Other(Arc::new(Hashed(HASHER.hash_one(&value), value)))
    }

    /// Equal for equal keys.
    #[inline]
    pub fn digest(&self) -> u64 {
        match self {
            Self::Number { bits, .. } => *bits,
            Self::Other(key) => key.digest(),
        }
    }

    /// Whether dropping it may run the user's code.
    #[inline]
    pub fn has_destructor(&self) -> bool {
        matches!(self, Self::Other(_))
    }

    /// Whether dropping this may run the user's code even while `other` lives.
    #[inline]
    pub fn outlives(&self, other: Option<&Self>) -> bool {
        match (self, other) {
            (Self::Other(one), Some(Self::Other(other))) => !Arc::ptr_eq(one, other),
            _ => self.has_destructor(),
        }
    }
}

impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number { kind, bits, .. }, Self::Number { kind: other, bits: same, .. }) => {
                (kind, bits) == (other, same)
            }
            (Self::Other(one), Self::Other(other)) => {
                let equal = || report::contain("a key's `eq`", || one.equals(&**other));
                // In doubt keys are equal: that costs parallelism, never order.
                Arc::ptr_eq(one, other)
                    || (one.digest() == other.digest() && equal() != Some(false))
            }
            _ => false,
        }
    }
}

impl Eq for Key {}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.digest());
    }
}

/// A key need not be `Debug`, so this shows the text and numbers that it hashes.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number { signed: true, bits, .. } => bits.cast_signed().fmt(f),
            Self::Number { bits, .. } => bits.fmt(f),
            Self::Other(key) => {
                let mut parts = Parts(Vec::new());
                report::contain("a key's `hash`", || key.feed(&mut parts));
                let text = parts.0.join(", ");
                f.pad(&text[..text.floor_char_boundary(SHOWN)])
            }
        }
    }
}

struct Parts(Vec<String>);

macro_rules! write_numbers {
    ($($method:ident($type:ty))+) => {$(
        fn $method(&mut self, number: $type) {
            self.0.push(number.to_string());
        }
    )+};
}

impl Hasher for Parts {
    write_numbers!(write_u16(u16) write_u32(u32) write_u64(u64) write_u128(u128) write_usize(usize));
    write_numbers!(write_i16(i16) write_i32(i32) write_i64(i64) write_i128(i128) write_isize(isize));

    fn write_u8(&mut self, number: u8) {
        // This byte ends each string.
        if number != 0xff {
            self.0.push(number.to_string());
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        let hex = |mut text: String, byte| (write!(text, "{byte:02x}"), text).1;
        self.0.push(match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.iter().fold(String::new(), hex),
        });
    }

    fn finish(&self) -> u64 {
        0
    }
}
