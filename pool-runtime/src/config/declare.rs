//! What a key is, and the macro that makes all else from its declaration.

use figment::value::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::values::{Format, Parsed, Shape};

/// A key and the type of its value.
pub(crate) struct Key<T> {
    pub info: KeyInfo,
    pub(super) format: Format<T>,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) struct KeyInfo {
    /// One or two names, joined by a dot.
    pub path: &'static str,
    pub(super) shape: Shape,
    pub(super) doc: &'static str,
    pub(super) read: fn(&str) -> Parsed<Value>,
}

/// The keys of one kind of entry.
pub(crate) type Table = &'static [KeyInfo];

/// The struct that an entry's layers are bound to.
pub(super) trait Keys: Default + DeserializeOwned {
    /// Every key, with its value as text if it has one.
    fn shown(&self) -> Vec<(KeyInfo, Option<String>)>;
}

impl KeyInfo {
    /// The group, which is empty for a key at the top of its entry, and the name in it.
    pub fn split(&self) -> (&'static str, &'static str) {
        self.path.split_once('.').unwrap_or(("", self.path))
    }
}

impl<T: Serialize> Key<T> {
    /// Checks a value. It goes into a list of one, which figment replaces whole. Two variants of
    /// an enum would be merged as maps.
    pub(super) fn encode(&self, value: T) -> Parsed<Value> {
        Value::serialize(((self.format.check)(value)?,)).map_err(|error| error.to_string())
    }
}

pub(super) fn decode<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    list: D,
) -> Result<T, D::Error> {
    <(T,)>::deserialize(list).map(|(value,)| value)
}

/// Declares a table of keys, the struct that serde binds them to, and a macro that expands to
/// their methods for `Settings`. A key with no default is an `Option` in the struct.
macro_rules! keys {
    (@type $type:ty) => { Option<$type> };
    (@type $type:ty, $default:expr) => { $type };
    (@default) => { None };
    (@default $default:expr) => { $default };
    ($TABLE:ident, struct $Keys:ident, macro $setters:ident {$(
        #[doc = $doc:literal]
        $KEY:ident($path:literal, $format:ident) $field:ident: $type:ty $(= $default:expr)?
        $(, fn $method:ident($argument:ident: $given:ty) => $value:expr)?;
    )+}) => {
        $(pub(crate) const $KEY: Key<$type> = Key {
            info: KeyInfo {
                path: $path,
                shape: values::$format.shape,
                doc: $doc.trim_ascii(),
                read: |text| $KEY.encode((values::$format.parse)(text)?),
            },
            format: values::$format,
        };)+

        pub(crate) const $TABLE: Table = &[$($KEY.info),+];

        #[derive(serde::Deserialize)]
        #[serde(default)]
        pub(super) struct $Keys {$(
            #[serde(rename = $path, deserialize_with = "super::declare::decode")]
            pub $field: keys!(@type $type $(, $default)?),
        )+}

        impl Default for $Keys {
            fn default() -> Self {
                Self { $($field: keys!(@default $($default)?)),+ }
            }
        }

        impl Keys for $Keys {
            fn shown(&self) -> Vec<(KeyInfo, Option<String>)> {
                let show = |text: Option<String>| text.filter(|text| !text.is_empty());
                vec![$(($KEY.info, show(Option::<&$type>::from(&self.$field).map($KEY.format.show)))),+]
            }
        }

        #[allow(unused_macros)]
        macro_rules! $setters {
            () => {$($(
                #[doc = $doc]
                pub fn $method(self, $argument: $given) -> Self {
                    self.with(&$crate::config::keys::$KEY, $value)
                }
            )?)+};
        }
        #[allow(unused_imports)]
        pub(crate) use $setters;
    };
}

pub(super) use keys;
