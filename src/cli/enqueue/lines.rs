//! Reads JSON Lines. It also takes objects that span lines, as `jq` prints them, and an array.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::options::{self, FIELDS, Options};

/// What is wrong with the input, and where.
pub struct BadLine {
    pub number: usize,
    pub reason: String,
}

/// The bytes of a file, or with `-` of standard input.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    if path != Path::new("-") {
        return std::fs::read(path).with_context(|| format!("cannot read {path:?}"));
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(bytes)
}

/// UTF-8, or what a byte order mark says. Every line then ends in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, BadLine> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // Files that were joined each bring their own mark.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    let (offset, reason) = match (text.find('\0'), text.find(char::REPLACEMENT_CHARACTER)) {
        (Some(at), _) => {
            (at, "it has a zero byte, as UTF-16 without a byte order mark does".into())
        }
        (_, Some(at)) if is_malformed => (at, format!("it is not {}", encoding.name())),
        _ => return Ok(text),
    };
    Err(bad(&text, offset, format!("{reason}; save the file as UTF-8")))
}

/// Gives `each` the JSON of every object in `text`.
pub fn for_each(
    text: &str,
    mut each: impl FnMut(&str) -> Result<(), String>,
) -> Result<(), BadLine> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(value) = values.next() {
        let value = value.map_err(|error| {
            let reason = format!("it is not JSON ({error}); each line must hold one object");
            bad(text, values.byte_offset(), reason)
        })?;
        let is_array = value.get().starts_with('[');
        let items = is_array.then(|| serde_json::from_str(value.get()).ok()).flatten();
        for json in items.unwrap_or_else(|| vec![value]).into_iter().map(RawValue::get) {
            let result = match json.starts_with('{') {
                true => each(json),
                false => Err("it must be a JSON object, between { and }".to_owned()),
            };
            result.map_err(|why| bad(text, json.as_ptr().addr() - text.as_ptr().addr(), why))?;
        }
    }
    Ok(())
}

fn bad(text: &str, offset: usize, reason: String) -> BadLine {
    let number = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    BadLine { number, reason }
}

/// Gives the name and the arguments in a line, and puts its other fields in `options`.
pub fn job<'a>(json: &'a str, options: &mut Options) -> Result<(String, &'a str), String> {
    let fields = serde_json::Deserializer::from_str(json).deserialize_map(Fields);
    let fields = fields.map_err(|error| error.to_string())?;
    let (mut name, mut args, mut seen) = (None, "{}", BTreeSet::new());
    for (field, value) in fields.iter().filter(|(_, value)| value.get() != "null") {
        let result = match field.trim().to_lowercase().as_str() {
            field if !seen.insert(field.to_owned()) => Err("it is given twice".to_owned()),
            "name" => scalar(value).map(|text| name = Some(text)),
            "args" => {
                args = value.get();
                Ok(())
            }
            "tags" | "tag" => {
                let tags = serde_json::from_str(value.get()).unwrap_or_else(|_| vec![*value]);
                tags.into_iter().try_for_each(|tag| options.set("tags", &scalar(tag)?))
            }
            field if FIELDS.split(", ").any(|known| known == field) => {
                scalar(value).and_then(|text| options.set(field, &text))
            }
            _ => Err(options::unknown_field()),
        };
        result.map_err(|reason| format!("the field {field:?}: {reason}"))?;
    }
    Ok((name.ok_or(r#"it has no "name", as in {"name": "send", "args": {"id": 7}}"#)?, args))
}

/// Reads an object as a list, where a map would hide a field that is given twice.
struct Fields;

impl<'a> Visitor<'a> for Fields {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// A string's text, or a number's very digits.
fn scalar(value: &RawValue) -> Result<String, String> {
    match value.get() {
        json if json.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => Ok(json.to_owned()),
        json => serde_json::from_str(json).map_err(|_| "it must be a string or a number".into()),
    }
}
