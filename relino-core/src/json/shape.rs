//! Checks JSON text without building it, which could take thirty times its size.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// `serde_json` reads 127 levels. The rest is room for the objects that relino puts around a value.
pub const MAX_DEPTH: usize = 120;

pub(super) fn too_deep() -> String {
    format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
}

/// Checks that `text` can be read, and has no more than `levels` levels. `IgnoredAny` would pass
/// over half a surrogate pair, and over a number that is out of range.
pub(super) fn check(text: &str, levels: usize) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(text);
    Room(levels).deserialize(&mut reader)?;
    reader.end()
}

/// How many more levels there may be.
#[derive(Clone, Copy)]
struct Room(usize);

impl Room {
    fn inside<E: de::Error>(self) -> Result<Self, E> {
        self.0.checked_sub(1).map(Self).ok_or_else(|| E::custom(too_deep()))
    }
}

impl<'de> DeserializeSeed<'de> for Room {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($parameter:ty)?))*) => {$(
        fn $method<E>(self, $(_: $parameter)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Room {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    accept!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inside = self.inside()?;
        while items.next_element_seed(inside)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inside = self.inside()?;
        while entries.next_entry_seed(inside, inside)?.is_some() {}
        Ok(())
    }
}
