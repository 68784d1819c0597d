//! The file tools, as tables of calls.
