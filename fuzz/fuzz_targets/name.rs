//! Any text survives escaping, and names that are accepted survive being part of a lane.

#![no_main]

use relino_core::lane::Lane;
use relino_core::name::{check, escape, unescape};
use relino_fuzz::{accepted, fields};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let escaped = escape(text, &['/', '[', ']']);
    assert!(!escaped.contains(|c: char| c.is_ascii_control() || "/[]".contains(c)));
    assert_eq!(unescape(&escaped), text);

    // A damaged row may hold any text.
    let _ = (unescape(text), Lane::parse(text));

    let [name, queue, priority] = fields(text);
    let Some(()) = accepted(check("name", name)) else { return };
    let (queue, priority) =
        (accepted(check("queue", queue)).map(|()| queue), priority.parse().ok());
    let encoded = Lane { name, queue, priority, node: None }.encode();
    let lane = Lane::parse(&encoded);
    assert_eq!((lane.name, lane.queue, lane.priority, lane.node), (name, queue, priority, None));
});
