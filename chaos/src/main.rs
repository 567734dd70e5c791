//! The fault campaign and the soak; `docs/faults.md` has their method.
//!
//! The processes under test are this binary too. Started under the name of an operator or of `prereq`, it
//! runs the same `main` as that program does.

mod campaign;
mod history;
mod judge;
mod memory;
mod past;
mod process;
mod real;
mod soak;
mod subject;

use std::process::ExitCode;

use clap::Parser;

use crate::subject::{Place, SUBJECTS};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Play seeded histories of changes and faults, in memory and against a real API server
    Chaos(campaign::Flags),
    /// Churn many resources for a long time, and check that nothing grows
    Soak(soak::Flags),
}

fn main() -> ExitCode {
    if let Some(code) = play_role(&std::env::args().next().unwrap_or_default()) {
        return code;
    }
    let outcome = match Task::parse() {
        Task::Chaos(flags) => campaign::run(&flags),
        Task::Soak(flags) => soak::run(&flags),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn play_role(name: &str) -> Option<ExitCode> {
    let main: Box<dyn FnOnce() -> ExitCode> = match name {
        real::COMMAND_ROLE => Box::new(|| prereq_cli::run().into()),
        soak::ROLE => Box::new(soak::operate),
        _ => {
            let subject = SUBJECTS.into_iter().find(|subject| subject.cast().name == name)?;
            let operator = move |place: Place| subject.operator(&place).expect("it is an operator");
            Box::new(move || prereq::cli::main(operator, Vec::new))
        }
    };
    process::follow_parent();
    Some(main())
}
