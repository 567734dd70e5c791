#![no_main]

// The format is private to the engine.
#[allow(dead_code)]
#[path = "../../crates/prereq/src/parts/record.rs"]
mod record;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(record) = record::Record::parse(text) {
        let parts: Vec<_> = record.groups.iter().flat_map(|group| &group.parts).collect();
        assert!(parts.len() <= text.len() / 12 && parts.into_iter().all(|part| record.holds(*part)));
    }
});
