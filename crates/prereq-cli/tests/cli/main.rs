//! The command's tests, in one binary.

mod apply;
mod check;
mod graph;
mod input;
mod limits;
mod man;
mod parsers;
mod program;
mod rules;
mod serve;
mod support;
mod why;
