//! The command's tests, in one binary.

mod input;
mod program;
mod support;
