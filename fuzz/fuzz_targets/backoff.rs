//! A backoff that is accepted reads back, and its delays never shrink.

#![no_main]

use relino_core::backoff::Backoff;
use relino_fuzz::accepted;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(backoff) = accepted(text.parse::<Backoff>()) else { return };
    assert_eq!(backoff.to_string().parse(), Ok(backoff));
    let failures = [0, 1, 2, 64, 65, u32::MAX];
    assert!(failures.map(|failures| backoff.delay(failures, 0.0)).is_sorted());
    assert!(failures.iter().all(|n| backoff.delay(*n, 1.0) <= backoff.delay(*n, 0.0)));
});
