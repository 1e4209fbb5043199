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
        _ => humantime::parse_duration(&format!("{number}{}", unit.to_lowercase())).map_err(
            |error| match error {
                humantime::DurationError::UnknownUnit { .. } => {
                    format!("`{unit}` is not a unit; use {UNITS}")
                }
                humantime::DurationError::NumberOverflow => {
                    format!(
                        "{number}{unit} is too long or too fine; round it, or use a smaller unit"
                    )
                }
                _ => format!("{number} is not a number; write one such as 2 or 1.5"),
            },
        ),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_units_sums_and_stray_spaces() {
        for (text, millis) in [
            ("0", 0),
            ("0s", 0),
            ("250ms", 250),
            (" 2 s ", 2_000),
            ("5m", 300_000),
            ("1H 10Min", 4_200_000),
            ("1.5h", 5_400_000),
            ("1h30m", 5_400_000),
            ("1 hour  30 minutes", 5_400_000),
            ("7d", 604_800_000),
            ("1month", 2_630_016_000),
        ] {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn refusals_give_the_mend() {
        for (text, mend) in [
            ("5M", r#"write "5m" or "5months""#),
            ("1h 5 M", r#"write "5m" or "5months""#),
            ("30", r#"write "30s""#),
            ("1 5s", "1 has no unit"),
            ("", "write a number and a unit"),
            ("-1s", "write a number and a unit"),
            ("3 fortnights", "`fortnights` is not a unit"),
            ("1.2.3s", "1.2.3 is not a number"),
            ("99999999999999999999s", "too long"),
            ("18446744073709551615s 1000ms", "too long"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(mend), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_duration_reads_back(duration: Duration) {
            prop_assert_eq!(parse(&format(duration)), Ok(duration));
        }

        #[test]
        fn a_refusal_quotes_the_text(text in "[0-9 .smhdMµé-]{0,24}") {
            if let Err(error) = parse(&text) {
                prop_assert!(error.contains(text.trim()));
            }
        }
    }
}
