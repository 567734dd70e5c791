//! Logs on standard error.

use std::io;

use clap::{Args, ValueEnum};
use tracing_subscriber::{
    filter::Targets,
    fmt::{format::debug_fn, layer},
    prelude::*,
    util::TryInitError,
};

use crate::line::Line;

/// The flags that set up logging.
#[derive(Args, Clone, Debug)]
pub struct Logs {
    /// What to log, such as `warn`; `info,prereq=debug` adds what woke each reconcile
    #[arg(long, value_name = "FILTER", default_value = "info")]
    log: Targets,
    /// How to log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logs {
    /// Makes this the logging of the process.
    pub fn start(&self) -> Result<(), TryInitError> {
        // Names and messages come from objects, and must not break a line or steer a terminal.
        let fields = debug_fn(|out, field, value| match field.name() {
            "message" => write!(out, "{}", Line(format_args!("{value:?}"))),
            name => write!(out, "{name}={}", Line(format_args!("{value:?}"))),
        });
        let logs = match self.log_format {
            Format::Text => layer().with_writer(io::stderr).fmt_fields(fields.delimited(" ")).boxed(),
            Format::Json => layer().with_writer(io::stderr).json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(logs).with(self.log.clone()).try_init()
    }
}
