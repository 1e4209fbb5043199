//! A rate that is accepted reads back, and a gate keeps to it.

#![no_main]

use relino_core::rate::{Rate, Verdict, Window};
use relino_fuzz::accepted;

const NOW: i64 = 1_800_000_000_000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(rate) = accepted(text.parse::<Rate>()) else { return };
    assert_eq!(rate.to_string().parse(), Ok(rate));
    let mut window = Window::default();
    for asker in 1..=50 {
        match window.ask(rate, NOW, None) {
            Verdict::Start => assert!(asker <= rate.count),
            Verdict::ComeBack(time) => assert!(asker > rate.count && time > NOW),
        }
    }
});
