//! The TLS policy operator's command line.

fn main() -> std::process::ExitCode {
    prereq::cli::main(|()| tls_policy::operator(), tls_policy::crds)
}
