//! The `prereq` command, as a library so that it can be tested.
//!
//! `cli` lists the verbs, and each is a module of `commands`. They read files through [`flags`] and [`input`],
//! write through [`report`] and [`terminal`], and end with an [`Exit`].

mod cli;
pub mod cluster;
mod commands;
mod exit;
pub mod flags;
pub mod input;
mod pages;
pub mod question;
pub mod report;
mod rollout;
pub mod terminal;
mod tree;

pub use self::{cli::run, commands::check::Baseline, exit::Exit};
