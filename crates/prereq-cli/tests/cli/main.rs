//! The command's tests, in one binary.

mod check;
mod input;
mod program;
mod rules;
mod support;
