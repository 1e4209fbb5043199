//! Each line is a column. Every row becomes the job that it names, or one that shows why not.

#![no_main]

use relino_core::inbox::{Letter, REFUSED};
use relino_core::name::MAX_BYTES;
use relino_fuzz::fields;
use serde_json::Value;

const PAYLOAD_LIMIT: usize = 200;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [name, key, run_at, priority, args] = fields(text);
    let letter = Letter {
        name: name.to_owned(),
        args: Some(args.to_owned()),
        bytes: args.len(),
        job_key: Some(key.to_owned()),
        run_at_ms: run_at.parse().ok(),
        priority: priority.parse().ok(),
    };
    let job = letter.into_job(PAYLOAD_LIMIT);
    let stored: Value = serde_json::from_str(&job.args).unwrap();
    // PostgreSQL cannot store a zero.
    assert!(stored.is_object() && !job.args.contains('\0') && !job.lane.contains('\0'));
    if job.name() == REFUSED.name {
        assert!(stored["reason"].is_string() && stored["row"]["args"] == args);
    } else {
        assert_eq!(job.name(), name.trim());
        assert_eq!(job.options.key.as_deref().unwrap_or_default(), key);
        assert!(job.args.len() <= PAYLOAD_LIMIT && key.len() <= MAX_BYTES);
    }
});
