//! The arguments of a tool call.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| actors::fuzzing::arguments(&String::from_utf8_lossy(input)));
