//! The rules for names and keys.

/// The most bytes in a name or a key.
pub const MAX_BYTES: usize = 255;

/// Starts the name of each built-in job.
pub const RESERVED: &str = "relino:";

/// Checks a key, which may hold any text. `what` is the word for it in the message.
pub fn check_key(what: &str, key: &str) -> Result<(), String> {
    match key.len() {
        0 => Err(format!("the {what} is empty")),
        1..=MAX_BYTES => Ok(()),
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
