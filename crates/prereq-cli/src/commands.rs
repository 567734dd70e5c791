//! One module for each verb, with its flags (`Args`) and its `run`.

pub mod completions;
