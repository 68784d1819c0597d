//! End-to-end tests of the binary.

mod sandbox;
mod shell;
