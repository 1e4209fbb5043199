//! JSON that is accepted can be read back, even inside the objects that relino puts around it.

#![no_main]

use relino_core::json;
use relino_fuzz::accepted;
use serde_json::Value;

fn read_wrapped(json: &str) -> Value {
    let mut wrapped: Value = serde_json::from_str(&format!("[[[[{json}]]]]")).unwrap();
    wrapped[0][0][0][0].take()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(arguments) = accepted(json::object(text)) {
        assert!(read_wrapped(&arguments).is_object());
    }
    let Ok(value) = serde_json::from_str::<Value>(text) else { return };
    if let Some(json) = accepted(json::encode(&value)) {
        assert_eq!(read_wrapped(&json), value);
    }
});
