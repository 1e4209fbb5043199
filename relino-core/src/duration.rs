//! Durations as people write them: `"250ms"`, `"1.5h"`, `"1h 30m"`.

use std::time::Duration;

const UNITS: &str = "ms, s, m, h, d, w, months or years";

/// Reads a duration. The error gives the cause and the mend.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let refuse = |cause: String| format!("{text:?} is not a duration: {cause}");
    let mut total = Duration::ZERO;
    let mut rest = text;
    // One term at a time: given the whole text, humantime reads "1 5s" as 15 s, and panics on a
    // sum that overflows in the carry.
    loop {
        let (number, tail) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, tail) = split_while(tail, char::is_alphabetic);
        let term = term(number, unit).map_err(refuse)?;
        total = total.checked_add(term).ok_or_else(|| refuse("it is too long".into()))?;
        if tail.is_empty() {
            return Ok(total);
        }
        rest = tail;
    }
}

/// Writes a duration so that [`parse`] reads the same value back.
pub fn format(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    let (head, tail) = text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()));
    (head, tail.trim_start())
}

fn term(number: &str, unit: &str) -> Result<Duration, String> {
    match (number, unit) {
        ("", _) => Err(r#"write a number and a unit, such as "30s" or "1h 30m""#.into()),
        (_, "") => {
            Err(format!(r#"{number} has no unit; write "{number}s" for seconds, or use {UNITS}"#))
        }
        (_, "M") => {
            Err(format!(r#"`M` could be minutes or months; write "{number}m" or "{number}months""#))
        }
        _ => humantime::parse_duration(&format!("{number}{unit}")).map_err(|error| match error {
            humantime::DurationError::UnknownUnit { .. } => {
                format!("`{unit}` is not a unit; use {UNITS}")
            }
            humantime::DurationError::NumberOverflow => {
                format!("{number}{unit} is too long or too fine; round it, or use a smaller unit")
            }
            _ => format!("{number} is not a number; write one such as 2 or 1.5"),
        }),
    }
}
