//! A client's WebSocket frame.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| actors::fuzzing::frame(&String::from_utf8_lossy(input)));
