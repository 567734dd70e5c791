//! The router operator's command line.

fn main() -> std::process::ExitCode {
    prereq::cli::main(|()| router::operator(), router::crds)
}
