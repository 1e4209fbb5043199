//! Reads values as people type them. Each error gives the cause and the mend.

use relino::JobId;
use serde_json::value::RawValue;

/// An empty value is most often a shell variable that was not set.
pub fn text(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("it is empty".to_owned()),
        _ => Ok(text.to_owned()),
    }
}

pub fn name(name: &str) -> Result<String, String> {
    text(name.trim())
}

pub fn id(text: &str) -> Result<JobId, String> {
    let text = text.trim().trim_matches(['"', '\'', ',']);
    text.parse().map_err(|_| {
        "a job id has 36 characters, as `relino jobs list` shows; to find a job by its key, use \
         `relino jobs list --key`"
            .to_owned()
    })
}

/// Keeps the text, so that numbers keep their digits.
pub fn json(text: &str) -> Result<Box<RawValue>, String> {
    serde_json::from_str(text).map_err(|error| {
        format!(r#"it is not JSON ({error}); a string needs quotes of its own, as in '"yes"'"#)
    })
}
