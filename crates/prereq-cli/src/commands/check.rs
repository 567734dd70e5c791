//! `prereq check`.

mod baseline;

use std::path::PathBuf;

use anyhow::{bail, ensure};
use prereq_core::{
    Catalog, Cause, Code, Id, Object, Overlay, Selector, View,
    check::{self, Checker, Gap, Severity},
};
use rayon::prelude::*;

pub use self::baseline::Baseline;
use crate::{
    Exit,
    cluster::{ClusterFlags, Connection},
    flags::{InputFlags, Repository},
    input::{External, Set},
    report::{Diagnostic, Format, Report},
    terminal,
};

const EXAMPLES: &str = "Examples:
  prereq check                             this directory, with its kustomizations
  helm template ./chart | prereq check -   rendered manifests
  prereq check deploy/ --cluster           would these work in the current cluster?
  prereq check --cluster -A                what is broken in the cluster itself?
  prereq check --external 'Secret/shop/registry-*' --strict -o github

`prereq explain CODE` tells more about a finding.";

/// Find missing objects, keys, ports and grants, empty selectors, duplicates and cycles
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Args {
    /// Files, directories, or `-` for standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    input: InputFlags,
    /// Someone else supplies these; globs are allowed
    #[arg(long, value_name = "KIND/[NAMESPACE/]NAME")]
    external: Vec<External>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Report only the findings that are not in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the present errors and warnings to the baseline
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// The format
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    /// List notes too
    #[arg(short, long)]
    verbose: bool,
    /// Lay the files over a live cluster; with no path, check the cluster itself
    #[arg(long, help_heading = "Cluster")]
    cluster: bool,
    /// With --cluster and no path: check all namespaces, and cluster-scoped objects
    #[arg(short = 'A', long, requires = "cluster", help_heading = "Cluster")]
    all_namespaces: bool,
    /// Check only the objects with these labels; the others still count as targets
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<Selector>,
    #[command(flatten, next_help_heading = "Cluster")]
    connection: ClusterFlags,
}

pub fn run(mut args: Args) -> anyhow::Result<Exit> {
    args.input.files.append(&mut args.paths);
    if args.input.is_empty() && !args.cluster {
        args.input.files.push(".".into());
    }
    let ClusterFlags { kubeconfig, context, user, .. } = &args.connection;
    ensure!(
        args.cluster || (kubeconfig.is_none() && context.is_none() && user.is_none()),
        "--kubeconfig, --context and --as need --cluster: without it no cluster is asked"
    );
    // Read even when it is to be replaced, so that no other file is overwritten by mistake.
    let baseline = args
        .baseline
        .as_deref()
        .filter(|path| !args.update_baseline || path.metadata().is_ok_and(|file| file.len() > 0));
    let mut baseline = baseline.map(Baseline::load).transpose()?;
    let connection = args.cluster.then(|| args.connection.connect()).transpose()?;
    let namespace = connection.as_ref().map_or(args.connection.offline_namespace(), |live| &live.namespace);
    // The process is about to end, and freeing a large input piece by piece would only delay that.
    let repository: &Repository = Box::leak(Box::new(args.input.read(namespace)?));
    let is_unreadable = repository.input.has_errors();

    let mut report = check(&args, repository, connection.as_ref())?;
    if report.objects == 0 && report.worst() < Some(Severity::Warning) {
        bail!("{}", nothing_found(&args, namespace, &report));
    }
    let could_run = report.objects > 0 && !is_unreadable;
    if let (true, Some(path)) = (args.update_baseline && could_run, &args.baseline) {
        baseline.insert(Baseline::of(&report)).save(path)?;
    }
    if let Some(baseline) = baseline.filter(|_| report.objects > 0) {
        baseline.apply(&mut report);
    }
    report.write(args.output, &mut terminal::stdout())?;
    if report.objects == 0 && !is_unreadable {
        bail!("{}", nothing_found(&args, namespace, &report));
    }
    Ok(match report.worst() {
        _ if !could_run => Exit::CouldNotRun,
        Some(Severity::Error) => Exit::Failed,
        Some(Severity::Warning) if args.strict => Exit::Failed,
        _ => Exit::Fine,
    })
}

fn nothing_found(args: &Args, namespace: &str, report: &Report<'_>) -> String {
    let paths: Vec<_> = args
        .input
        .files
        .iter()
        .chain(&args.input.kustomizations)
        .map(|path| path.to_string_lossy())
        .collect();
    let place = match paths.join(", ") {
        paths if paths == "-" => "standard input".into(),
        paths if !paths.is_empty() => paths,
        _ if args.all_namespaces => "the cluster".into(),
        _ => format!("namespace {namespace}"),
    };
    let labels =
        args.selector.as_ref().map(|selector| format!(" with the labels {selector}")).unwrap_or_default();
    let others = match report.omitted.passed_over {
        0 => String::new(),
        number => format!(", only {} of other YAML", terminal::count(number, "document")),
    };
    format!("found no Kubernetes objects{labels} to check in {place}{others}")
}

fn check<'a>(
    args: &Args,
    repository: &'a Repository,
    connection: Option<&Connection>,
) -> anyhow::Result<Report<'a>> {
    let Repository { config, catalog, input } = repository;
    let is_external =
        |id: &Id| config.external.iter().chain(&args.external).any(|external| external.matches(id));
    let selector = args.selector.clone().unwrap_or_default();
    let question = Question { is_external: &is_external, selector: &selector };
    let mut report = Report { lists_notes: args.verbose, ..Report::default() };
    report.omitted.passed_over = input.passed_over;
    report.diagnostics.extend(input.notices.iter().map(Diagnostic::from));

    let outcomes: Vec<Outcome<'a>> = match connection {
        None => input.sets.par_iter().map(|set| question.about_set(catalog, set, set, None)).collect(),
        Some(connection) if args.input.is_empty() => {
            let namespace = (!args.all_namespaces).then_some(&*connection.namespace);
            let (outcome, gaps) = connection.open(catalog.clone())?.settle(|cluster| {
                let (objects, gaps) = cluster.survey(namespace, &selector);
                let objects: Vec<&Object> = objects.iter().map(AsRef::as_ref).collect();
                let checker = Checker::new(cluster.catalog(), cluster).on_cluster(cluster);
                let found = checker.with_externals(&is_external).check(&objects);
                (Outcome { objects: objects.len(), found, set: None }, gaps)
            });
            report.diagnostics.extend(unchecked(&gaps));
            vec![outcome]
        }
        Some(connection) => connection.open(catalog.clone())?.settle(|cluster| {
            let about = |set| question.about_set(catalog, set, &Overlay::new(set, cluster), Some(cluster));
            input.sets.iter().map(about).collect()
        }),
    };
    for Outcome { objects, mut found, set } in outcomes {
        report.objects += objects;
        report.omitted.ignored += found.ignored;
        report.omitted.external += found.external.len();
        if input.has_errors() {
            // What seems to be missing may be in the document that could not be read.
            let before = found.findings.len();
            found.findings.retain(|finding| !finding.is_absence());
            report.omitted.withheld += before - found.findings.len();
        }
        let findings = found.findings.into_par_iter().with_min_len(256);
        report.diagnostics.par_extend(findings.map(|finding| Diagnostic::of(finding, set)));
    }
    Ok(report)
}

/// Narrow rights leave dozens of kinds unlisted, which is one thing to say.
fn unchecked(gaps: &[Cause]) -> Vec<Diagnostic<'static>> {
    let (forbidden, others): (Vec<&Cause>, Vec<&Cause>) =
        gaps.iter().partition(|gap| gap.code == Code::Forbidden);
    let summed = forbidden.first().map(|first| match forbidden.len() - 1 {
        0 => (*first).clone(),
        more => Cause::new(
            Code::Forbidden,
            format!("{first}, and likewise {}", terminal::count(more, "more kind")),
        ),
    });
    summed.iter().chain(others).map(Diagnostic::unchecked).collect()
}

/// What was found in one set, or in a cluster.
struct Outcome<'a> {
    objects: usize,
    found: check::Report,
    set: Option<&'a Set>,
}

struct Question<'a> {
    is_external: &'a (dyn Fn(&Id) -> bool + Sync),
    selector: &'a Selector,
}

impl Question<'_> {
    fn about_set<'s>(
        &self,
        catalog: &Catalog,
        set: &'s Set,
        view: &(impl View + Sync),
        cluster: Option<&(dyn View + Sync)>,
    ) -> Outcome<'s> {
        let gap = |gap: &crate::input::Gap| Gap {
            namespace: gap.namespace.clone(),
            place: gap.notice.location.to_string(),
        };
        let surroundings = || set.surroundings().map(|manifest| manifest.object().clone()).collect();
        let mut checker = Checker::new(catalog, view)
            .among(&surroundings)
            .with_externals(self.is_external)
            .with_gaps(set.gaps.iter().map(gap).collect());
        if let Some(cluster) = cluster {
            checker = checker.on_cluster(cluster);
        }
        let mut found = checker.check_files(&set.files);
        let is_chosen = |object: &Object| self.selector.matches(object.labels());
        found.findings.retain(|finding| is_chosen(set.files.definitions()[finding.position].object()));
        Outcome {
            objects: set.files.definitions().iter().filter(|own| is_chosen(own.object())).count(),
            found,
            set: Some(set),
        }
    }
}
