//! An Anthropic Messages stream, cut anywhere.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| actors::fuzzing::stream(actors::Api::Anthropic, input));
