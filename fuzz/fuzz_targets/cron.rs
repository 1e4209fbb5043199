//! The first line is an expression, and the second a time zone. The ticks of a pair that is
//! accepted are the same whether they are searched for forwards or backwards.

#![no_main]

use relino_core::schedule::Schedule;
use relino_fuzz::{accepted, fields};

/// An hour before New York's clocks go forward in 2027, and one before they go back.
const TIMES: [i64; 2] = [1_805_004_000_000, 1_825_563_600_000];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [expression, zone] = fields(text);
    let zone = if zone.is_empty() { "America/New_York" } else { zone };
    let Some(ticks) = accepted(Schedule::cron_in(expression, zone).timing.ticks()) else { return };
    for time in TIMES {
        let Some(first) = ticks.after(time) else { continue };
        assert!(first > time);
        assert_eq!(ticks.latest(first), Some(first));
        if let Some(second) = ticks.after(first) {
            assert_eq!(ticks.latest(second - 1), Some(first));
        }
    }
});
