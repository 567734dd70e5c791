//! One module for each verb, with its flags (`Args`) and its `run`.

pub mod apply;
pub mod check;
pub mod completions;
pub mod explain;
pub mod graph;
pub mod man;
pub mod rules;
pub mod serve;
pub mod wait;
pub mod why;
