//! `prereq apply`.

use std::{io::Write, time::Instant};

use anyhow::ensure;
use prereq::{
    Snapshot,
    rollout::{self, Options, Rollout, State, Update},
};
use prereq_core::{
    Cause, Id, Overlay, Selector, View,
    check::{Checker, Finding, Severity},
};

use crate::{
    Exit,
    input::External,
    report::{Diagnostic, Report},
    rollout::{Bundle, Format, RolloutFlags, Run, Wording},
    terminal::{
        self,
        styles::{ERROR, HELP},
    },
};

const EXAMPLES: &str = "Examples:
  prereq apply -f deploy/                    check, write in the order needed, and wait until all is ready
  prereq apply -k overlays/prod --dry-run    what would be written, and in which order
  helm template ./chart | prereq apply -f - --no-wait
  prereq apply -f deploy/ --external Secret/shop/registry --timeout 10m";

/// Check manifests, write them in the order that they need, and wait until they are ready
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Args {
    /// Only show what would be created, changed, left alone or held, in order
    #[arg(long)]
    dry_run: bool,
    /// End once everything is written
    #[arg(long)]
    no_wait: bool,
    /// Despite errors, write all that can work, and the rest as its dependencies appear
    #[arg(long)]
    keep_going: bool,
    /// Someone else supplies these; globs are allowed
    #[arg(long, value_name = "KIND/[NAMESPACE/]NAME")]
    external: Vec<External>,
    /// Take fields over from other managers
    #[arg(long)]
    force_conflicts: bool,
    /// The name under which fields are owned
    #[arg(long, value_name = "NAME", default_value = "kubectl", value_parser = parse_manager)]
    field_manager: String,
    /// Only the objects with these labels
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<Selector>,
    /// Accepted for kubectl's sake: it is always so
    #[arg(long, hide = true)]
    server_side: bool,
    #[command(flatten)]
    common: RolloutFlags,
}

fn parse_manager(name: &str) -> Result<String, &'static str> {
    let is_valid = (1..=128).contains(&name.len()) && !name.contains(char::is_control);
    is_valid.then(|| name.to_owned()).ok_or("it must have 1 to 128 printable characters")
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let common = &args.common;
    ensure!(common.has_input(), "name the manifests with -f or -k");
    ensure!(
        !common.timeout.is_zero(),
        "--timeout must be more than 0; --no-wait skips the wait for readiness"
    );
    let Bundle { config, catalog, mut manifests } = common.read()?;
    manifests
        .retain(|own| args.selector.as_ref().is_none_or(|selector| selector.matches(own.object().labels())));
    ensure!(!manifests.is_empty(), "no object of the input has those labels");
    let connection = common.connection.connect()?;
    let start = Instant::now();
    let deadline = start + common.timeout;
    let mut cluster = connection.open(catalog.clone())?;
    let set = common.place(manifests, &connection, cluster.snapshot())?;
    let is_external =
        |id: &Id| args.external.iter().chain(&config.external).any(|external| external.matches(id));

    let check = |cluster: &Snapshot| {
        let view = Overlay::new(&set, cluster);
        let checker = Checker::new(cluster.catalog(), &view).on_cluster(cluster).with_externals(&is_external);
        checker.check_files(&set.files).findings
    };
    let Some(mut findings) = cluster.settle_before(deadline, check) else {
        writeln!(
            terminal::stderr(),
            "{ERROR}Timed out{ERROR:#} while reading the cluster. Nothing was written."
        )?;
        return Ok(Exit::TimedOut);
    };
    rollout::inspect(&set.files, cluster.snapshot(), &mut findings);
    let diagnostics = findings.iter().map(|finding| Diagnostic::of(finding.clone(), Some(&set))).collect();
    let report = Report { diagnostics, ..Report::default() };
    report.write_diagnostics(&mut terminal::stderr())?;
    let has_errors = report.worst() == Some(Severity::Error);
    if has_errors && !args.keep_going {
        refuse(&findings, common.output)?;
        return Ok(Exit::Failed);
    }

    let options = Options {
        field_manager: args.field_manager.clone(),
        force_conflicts: args.force_conflicts,
        wait: !args.no_wait,
        keep_going: args.keep_going,
        dry_run: args.dry_run,
    };
    let rollout = Rollout::apply(&set.files, cluster.snapshot(), &findings, &is_external, options);
    let wording = if args.dry_run { Wording::DryRun } else { Wording::Apply { waits: !args.no_wait } };
    let run = Run {
        connection: &connection,
        catalog: &catalog,
        set: &set,
        format: common.output,
        wording,
        start,
        deadline,
    };
    let exit = run.carry_out(rollout)?;
    Ok(if args.dry_run && has_errors { Exit::Failed } else { exit })
}

/// Says that nothing was written, and how to go on.
fn refuse(findings: &[Finding], format: Format) -> std::io::Result<()> {
    let errors: Vec<&Finding> =
        findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
    if format == Format::Json {
        let mut out = terminal::stdout();
        for own in errors.chunk_by(|a, b| a.object == b.object) {
            let cause = |it: &&Finding| Cause {
                target: it.target.clone(),
                ..Cause::new(it.code, &it.message).at(&it.field)
            };
            let (object, causes) = (own[0].object.clone(), own.iter().map(cause).collect());
            terminal::write_json(
                &mut out,
                &Update { object, state: State::Failed, causes, created: None, warnings: Vec::new() },
            )?;
        }
        out.flush()?;
    }
    let mut out = terminal::stderr();
    writeln!(out, "{ERROR}Nothing was written.{ERROR:#}")?;
    if let Some(target) =
        errors.iter().filter(|error| error.is_absence()).find_map(|error| error.target.as_ref())
    {
        let pattern = target.to_string().replacen(' ', "/", 1);
        let is_plain = pattern.chars().all(|c| c.is_ascii_alphanumeric() || "/.-_:".contains(c));
        let pattern = if is_plain { &pattern } else { "KIND/NAMESPACE/NAME" };
        writeln!(
            out,
            "{HELP}help{HELP:#}: if someone else supplies what is missing, say so: --external {pattern}"
        )?;
    }
    writeln!(
        out,
        "{HELP}help{HELP:#}: --keep-going writes all that can work, and the rest as its dependencies appear"
    )
}
