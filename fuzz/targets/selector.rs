#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| prereq_fuzz::selector(input));
