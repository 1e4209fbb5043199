//! A duration that is accepted reads back from the way that it is written.

#![no_main]

use relino_core::duration::{format, parse};
use relino_fuzz::accepted;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(duration) = accepted(parse(text)) else { return };
    assert_eq!(parse(&format(duration)), Ok(duration));
});
