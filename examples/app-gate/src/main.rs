//! The app-gate operator's command line.

#[derive(clap::Args)]
struct Flags {
    /// Where Charts and their values are written
    #[arg(long, value_name = "NAMESPACE", default_value = "giantswarm", value_parser = namespace)]
    chart_namespace: String,
}

fn namespace(name: &str) -> Result<String, String> {
    prereq::valid_namespace(name).map(str::to_owned).map_err(|cause| cause.message)
}

fn main() -> std::process::ExitCode {
    prereq::cli::main(|flags: Flags| app_gate::operator(&flags.chart_namespace), app_gate::crds)
}
