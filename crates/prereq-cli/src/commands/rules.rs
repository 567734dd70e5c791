//! `prereq rules`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure};
use prereq_core::{
    Catalog, GroupKind, Scope, Strength,
    catalog::{Impact, KindSummary, ReferenceSummary},
    manifest, suggest,
};
use serde_json::json;

use crate::{
    Exit,
    flags::RuleFlags,
    input::Config,
    terminal::{
        self, count, safe,
        styles::{BOLD, ERROR},
    },
};

/// List the kinds that prereq has rules for, show the rules of one, or verify them against CRDs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  prereq rules
  prereq rules Certificate
  prereq rules --rules my-rules.yaml --verify config/crd")]
pub struct Args {
    /// A kind, as `Kind` or `Kind.group`, in any case
    kind: Option<String>,
    /// Hold the rules' paths and scopes against the CRDs in a file or directory
    #[arg(long, value_name = "CRDS")]
    verify: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleFlags,
    /// The format
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let catalog = args.rules.catalog(&Config::find(Path::new("."))?)?;
    let kinds = match &args.kind {
        Some(name) => named(&catalog, name)?,
        None => catalog.kinds(),
    };
    let (mut out, mut exit) = (terminal::stdout(), Exit::Fine);
    let summaries = || kinds.iter().filter_map(|kind| catalog.summary(kind)).collect::<Vec<_>>();
    if !args.verify.is_empty() {
        exit = verify(args, &catalog, &kinds, &mut out)?;
    } else if args.output == Format::Json {
        terminal::write_json(&mut out, &json!({"kinds": summaries()}))?;
    } else if args.kind.is_some() {
        summaries().iter().try_for_each(|summary| describe(summary, &mut out))?;
    } else {
        list(&summaries(), &mut out)?;
    }
    out.flush()?;
    Ok(exit)
}

fn named(catalog: &Catalog, name: &str) -> anyhow::Result<Vec<GroupKind>> {
    let kinds = catalog.kinds_named(name);
    if !kinds.is_empty() {
        return Ok(kinds);
    }
    match suggest::nearest(name, catalog.kinds().iter().map(GroupKind::kind)) {
        Some(near) => bail!("there are no rules for {name}; did you mean {near}?"),
        None => bail!("there are no rules for {name}, so its references are guessed; add some with --rules"),
    }
}

fn table<const COLUMNS: usize>(
    indent: &str,
    rows: &[[String; COLUMNS]],
    out: &mut impl Write,
) -> io::Result<()> {
    let width =
        |column: usize| rows.iter().map(|row| safe(&row[column]).chars().count()).max().unwrap_or_default();
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    for row in rows {
        let cells: Vec<String> =
            row.iter().zip(widths).map(|(cell, width)| format!("{:width$}", safe(cell))).collect();
        writeln!(out, "{indent}{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

fn list(summaries: &[KindSummary], out: &mut impl Write) -> io::Result<()> {
    let row = |summary: &KindSummary| {
        let mut provided: Vec<&str> = summary.provides.iter().map(|(kind, _)| kind.kind()).collect();
        provided.extend(summary.pod_templates.first().map(|_| "Pod"));
        provided.dedup();
        let (kind, references) = (&summary.kind, summary.references.len().to_string());
        [kind.kind().into(), kind.group().into(), references, provided.join(", ")]
    };
    let heading = ["KIND", "GROUP", "REFERENCES", "PROVIDES"].map(String::from);
    table("", &[heading].into_iter().chain(summaries.iter().map(row)).collect::<Vec<_>>(), out)
}

fn describe(summary: &KindSummary, out: &mut impl Write) -> io::Result<()> {
    let scope = if summary.scope == Scope::Cluster { "cluster scoped" } else { "namespaced" };
    writeln!(out, "{BOLD}{}{BOLD:#}, {scope}", safe(&summary.kind.to_string()))?;
    writeln!(out, "\nReadiness: {}", summary.readiness)?;
    let provides = summary.provides.iter().map(|(kind, path)| [kind.kind().into(), path.clone()]);
    let pods = summary.pod_templates.iter().map(|path| ["Pod".into(), path.clone()]);
    let provides: Vec<[String; 2]> = provides.chain(pods).collect();
    if !provides.is_empty() {
        writeln!(out, "\nProvides:")?;
        table("  ", &provides, out)?;
    }
    if !summary.references.is_empty() {
        writeln!(out, "\nRefers to:")?;
        table("  ", &summary.references.iter().map(reference).collect::<Vec<_>>(), out)?;
    }
    writeln!(out)
}

fn reference(rule: &ReferenceSummary) -> [String; 3] {
    let strength = match (rule.strength, rule.impact) {
        _ if rule.guessed => "guessed",
        (Strength::Before, _) => "before",
        (_, Impact::Breaks) => "required",
        (_, Impact::Degrades) => "degraded",
        (_, Impact::Harmless) => "harmless",
        (_, Impact::None) => "optional",
    };
    let target = match (rule.kinds.first(), rule.kinds.len() > 1 || rule.any_kind) {
        (Some(only), false) => only.kind().into(),
        (Some(usual), true) => format!("{} or other", usual.kind()),
        (None, _) => "any kind".into(),
    };
    let asks: Vec<&str> = rule.asks.iter().copied().chain(rule.grant.as_ref().map(GroupKind::kind)).collect();
    let asks = if asks.is_empty() { String::new() } else { format!(" ({})", asks.join(", ")) };
    [target, strength.into(), format!("{}{asks}", rule.path)]
}

fn verify(args: &Args, catalog: &Catalog, kinds: &[GroupKind], out: &mut impl Write) -> anyhow::Result<Exit> {
    let loaded = manifest::read_paths(&args.verify, true);
    if let Some(error) = loaded.errors.into_iter().next() {
        return Err(error.into());
    }
    let defines_chosen = |crd: &&manifest::Manifest| {
        let text = |field| crd.root().text(field).unwrap_or_default();
        kinds.contains(&GroupKind::new(&text("spec.group"), &text("spec.names.kind")))
    };
    let mut outcome =
        catalog.verify(loaded.manifests.iter().filter(defines_chosen).map(|crd| &**crd.object()));
    outcome.unverified.retain(|kind| kinds.contains(kind));
    ensure!(!outcome.verified.is_empty(), "found no CRD of a kind that there are rules for");
    if args.output == Format::Json {
        terminal::write_json(out, &outcome)?;
    } else {
        for mismatch in &outcome.mismatches {
            writeln!(out, "{ERROR}error{ERROR:#}: {}", safe(&mismatch.to_string()))?;
        }
        writeln!(
            out,
            "{} of {} verified: {}. No CRD was given for {}.",
            count(outcome.paths, "path"),
            count(outcome.verified.len(), "kind"),
            count(outcome.mismatches.len(), "error"),
            count(outcome.unverified.len(), "other kind"),
        )?;
    }
    Ok(if outcome.mismatches.is_empty() { Exit::Fine } else { Exit::Failed })
}
