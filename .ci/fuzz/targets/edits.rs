//! A file, with an edit of it.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| actors::fuzzing::edit(input));
