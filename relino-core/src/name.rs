//! The rules for names and keys.

use std::borrow::Cow;

/// The most bytes in a name or a key.
pub const MAX_BYTES: usize = 255;

/// Starts the name of each built-in job.
pub const RESERVED: &str = "relino:";

/// The name of the built-in job that a schedule is, and under which schedules' names are keys.
pub const SCHEDULE: &str = "relino:schedule";

/// Checks a key, which may hold any text. `what` is the word for it in the message.
pub fn check_key(what: &str, key: &str) -> Result<(), String> {
    if key.is_empty() { Err(format!("the {what} is empty")) } else { check_length(what, key) }
}

/// Checks a name or a key that is only looked for.
pub fn check_length(what: &str, text: &str) -> Result<(), String> {
    match text.len() {
        0..=MAX_BYTES => Ok(()),
        len => Err(format!("the {what} has {len} bytes, over the limit of {MAX_BYTES}")),
    }
}

/// Checks the name of a job, step, queue, signal, tag or node.
pub fn check(what: &str, name: &str) -> Result<(), String> {
    check_key(what, name)?;
    if name.contains(char::is_control) {
        return Err(format!("the {what} {name:?} has a control character; remove it"));
    }
    if name.starts_with(RESERVED) {
        return Err(format!("the {what} {name:?} starts with `{RESERVED}`, which is reserved"));
    }
    Ok(())
}

/// Percent-encodes `%`, ASCII control characters and each of `special`. Different texts stay
/// different, and the result is fit for a text column of any database.
pub fn escape<'a>(text: &'a str, special: &[char]) -> Cow<'a, str> {
    let needs_escape = |c: char| c == '%' || c.is_ascii_control() || special.contains(&c);
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_escape(c) {
            escaped.push_str(&format!("%{:02X}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// The text that [`escape`] made `escaped` of.
pub fn unescape(escaped: &str) -> String {
    let mut pieces = escaped.split('%');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |mut text, piece| {
        let (code, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        text.extend(u8::from_str_radix(code, 16).map(char::from));
        text + rest
    })
}
