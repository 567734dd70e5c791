//! The cluster-manifest operator's command line.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{Args, error::ErrorKind};
use cluster_manifest::{Rancher, rancher::Client};
use jiff::SignedDuration;

const LONGEST: Duration = Duration::from_hours(24);

#[derive(Args)]
#[expect(clippy::struct_field_names, reason = "they name the flags")]
struct Flags {
    /// The base URL of Rancher; without it, the steps that need Rancher are off
    #[arg(long, value_name = "URL")]
    rancher_url: Option<String>,
    /// The only CAs to trust for Rancher, in PEM [default: the system's]
    #[arg(long, value_name = "FILE", requires = "rancher_url")]
    rancher_ca: Option<PathBuf>,
    /// The namespace of the Secret rancher-admin-secret
    #[arg(long, value_name = "NAMESPACE", default_value = "cattle-system", value_parser = namespace, requires = "rancher_url")]
    rancher_namespace: String,
    /// How often to ask Rancher again
    #[arg(long, value_name = "DURATION", default_value = "3m", value_parser = duration, requires = "rancher_url")]
    rancher_refresh: Duration,
    /// How long one step may wait for Rancher
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration, requires = "rancher_url")]
    rancher_timeout: Duration,
}

fn namespace(text: &str) -> Result<String, String> {
    prereq::valid_namespace(text).map(str::to_owned).map_err(|cause| cause.message)
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    duration
        .filter(|duration| (Duration::from_millis(10)..=LONGEST).contains(duration))
        .ok_or("expected a duration from 10ms to 24h, such as 30s or 3m")
}

fn rancher(flags: &Flags) -> Option<Rancher> {
    // Not a value parser, whose error would repeat a URL that holds a password.
    let client = Client::new(flags.rancher_url.as_deref()?, flags.rancher_ca.as_deref())
        .unwrap_or_else(|error| clap::Error::raw(ErrorKind::InvalidValue, format!("{error}\n")).exit());
    Some(Rancher::new(client, &flags.rancher_namespace, flags.rancher_refresh, flags.rancher_timeout))
}

fn main() -> ExitCode {
    prereq::cli::main(|flags| cluster_manifest::operator(rancher(&flags)), cluster_manifest::crds)
}
