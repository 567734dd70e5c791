//! The `prereq` command, as a library so that it can be tested.

pub mod input;
