//! Payloads: JSON that is sure to be read back as it was written.

mod finite;
mod shape;

use std::io;

use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter};
use serde_json::value::RawValue;

pub use self::shape::MAX_DEPTH;
use self::shape::too_deep;

/// The most bytes in a job's arguments or an output, unless the builder says otherwise.
pub const DEFAULT_PAYLOAD_LIMIT: usize = 1 << 20;

/// Appends the JSON of `value`, or says why it could not be read back.
pub fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) -> Result<(), String> {
    let mut wrote_null = false;
    let watcher = Watcher { depth: 0, wrote_null: &mut wrote_null };
    let mut serializer = serde_json::Serializer::with_formatter(out, watcher);
    value.serialize(&mut serializer).map_err(|error| error.to_string())?;
    // serde_json writes NaN and the infinities as `null`, so only a `null` needs a second look.
    if wrote_null {
        finite::check(value)?;
    }
    Ok(())
}

/// A payload as the very text that was stored, so that every number stays exact. One that is not
/// JSON becomes a string.
pub fn shown(text: &str) -> Box<RawValue> {
    let quoted = |_| serde_json::value::to_raw_value(text);
    RawValue::from_string(text.to_owned()).or_else(quoted).unwrap_or_default()
}

/// The JSON of `value`, or why it could not be read back.
pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<String, String> {
    let mut out = Vec::new();
    write(&mut out, value)?;
    String::from_utf8(out).map_err(|error| error.to_string())
}

/// Checks arguments that were written by hand or by another language. Numbers keep their digits.
pub fn object(text: &str) -> Result<String, String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() || text == "null" {
        return Ok("{}".to_owned());
    }
    // The limit is on each argument, as it is for a request that code has made.
    match shape::check(text, MAX_DEPTH + 1) {
        Ok(()) if text.starts_with('{') => Ok(text.to_owned()),
        Ok(()) => {
            Err(r#"the arguments must be an object keyed by name, as in {"id": 7}"#.to_owned())
        }
        Err(error) if error.is_data() => Err(format!("an argument cannot be stored: {error}")),
        Err(error) => Err(format!("the arguments are not JSON: {error}")),
    }
}

/// Refuses a payload of more than `limit` bytes. `what` is the word for it in the message.
pub fn check_size(what: &str, payload: &str, limit: usize) -> Result<(), String> {
    match payload.len() {
        len if len <= limit => Ok(()),
        len => Err(format!(
            "the JSON of the {what} has {len} bytes, over the limit of {limit}; store the data \
             elsewhere and pass its address, or raise `Relino::builder().payload_limit`"
        )),
    }
}

/// The JSON of one of relino's own types, none of which can fail to serialize.
pub fn own(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("relino's own types have string keys and no floats")
}

/// Keeps default values out of stored JSON.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

struct Watcher<'a> {
    depth: usize,
    wrote_null: &'a mut bool,
}

impl Watcher<'_> {
    fn descend(&mut self) -> io::Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(io::Error::other(too_deep()));
        }
        Ok(())
    }
}

impl Formatter for Watcher<'_> {
    fn write_null<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        *self.wrote_null = true;
        CompactFormatter.write_null(out)
    }

    fn begin_array<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.descend()?;
        CompactFormatter.begin_array(out)
    }

    fn end_array<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        CompactFormatter.end_array(out)
    }

    fn begin_object<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.descend()?;
        CompactFormatter.begin_object(out)
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        CompactFormatter.end_object(out)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::{Value, json};

    use super::*;

    #[derive(Serialize)]
    enum Shape {
        Tuple(u8, f32),
        Struct { side: Option<f64> },
    }

    #[test]
    fn numbers_that_json_lacks_are_refused_wherever_they_hide() {
        let refusals = [
            encode(&f64::NAN),
            encode(&vec![Some(f64::INFINITY)]),
            encode(&Shape::Tuple(1, f32::NEG_INFINITY)),
            encode(&BTreeMap::from([("a", Shape::Struct { side: Some(f64::NAN) })])),
        ];
        for refusal in refusals {
            assert!(refusal.unwrap_err().contains("JSON has no"));
        }
        assert_eq!(
            encode(&(None::<f64>, 1.5, u128::MAX)).unwrap(),
            format!("[null,1.5,{}]", u128::MAX)
        );
    }

    #[test]
    fn depth_is_refused_just_past_the_limit() {
        let deepest = (0..MAX_DEPTH).fold(Value::Null, |inner, _| json!([inner]));
        let text = encode(&deepest).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), deepest);
        assert!(encode(&json!({ "a": deepest })).unwrap_err().contains("120 levels"));
    }

    #[test]
    fn arguments_in_text_have_the_same_limits() {
        let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
        let deepest =
            format!(r#"{{"a": {}, "b": [null, true, -1, 1, 1.5, "é"]}}"#, nested(MAX_DEPTH));
        assert_eq!(object(&deepest), Ok(deepest));
        for (value, cause) in [
            (nested(MAX_DEPTH + 1), "120 levels"),
            (nested(100_000), "120 levels"),
            (nested(MAX_DEPTH + 1) + r#", "a": "the later value hides it""#, "120 levels"),
            ("1e999".to_owned(), "out of range"),
            (r#""\ud800""#.to_owned(), "not JSON"),
            ("1} {".to_owned(), "trailing"),
        ] {
            let error = object(&format!(r#"{{"a": {value}}}"#)).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
