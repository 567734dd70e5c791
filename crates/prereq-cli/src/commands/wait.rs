//! `prereq wait`.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use anyhow::ensure;
use prereq::rollout::{Goal, Rollout, Subject};
use prereq_core::{Id, Query, Selector};

use crate::{
    Exit,
    question::{Kinds, Selection, Wanted},
    rollout::{Bundle, RolloutFlags, Run, Wording},
    terminal::{
        self, safe,
        styles::{ERROR, WARNING},
    },
};

const EXAMPLES: &str = "Examples:
  prereq wait deploy/web job/migrate         until both are ready; neither need exist yet
  prereq wait -f deploy/                     until all of these are
  prereq wait pod -l app=web --for deleted
  prereq wait -f app.yaml --for needs        until all that it refers to is there";

/// The pause between looks for a kind whose name the cluster does not know yet.
const DISCOVERY_PAUSE: Duration = Duration::from_millis(500);
/// With `--timeout 0`, the time that the one look may take.
const ONE_LOOK: Duration = Duration::from_secs(30);

/// Wait until objects are ready, exist, are deleted or have what they need
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Objects as kubectl names them: `deploy/web`, `deploy web` or `deploy,sts`
    #[arg(value_name = "TYPE/NAME", conflicts_with_all = ["files", "kustomizations"])]
    objects: Vec<String>,
    /// What to wait for
    #[arg(long = "for", value_name = "GOAL", value_enum, default_value_t, ignore_case = true)]
    goal: For,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with_all = ["files", "kustomizations"])]
    all_namespaces: bool,
    /// Only the objects with these labels
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<Selector>,
    #[command(flatten)]
    common: RolloutFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum For {
    /// Its status says that it works
    #[default]
    Ready,
    /// It exists
    #[value(alias = "create")]
    Exists,
    /// It is gone
    #[value(alias = "delete")]
    Deleted,
    /// All that it refers to is there, with the keys and ports that it asks for
    Needs,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let common = &args.common;
    ensure!(common.has_input() || !args.objects.is_empty(), "name what to wait for: TYPE/NAME, -f or -k");
    let selection = Selection::parse(&args.objects)?;
    ensure!(!selection.has_names() || args.selector.is_none(), "give either names or -l, not both");
    let goal = match args.goal {
        For::Ready => Goal::Ready,
        For::Exists => Goal::Exists,
        For::Deleted => Goal::Deleted,
        For::Needs => Goal::Needs,
    };
    let Bundle { catalog, manifests, .. } = common.read()?;
    let connection = common.connection.connect()?;
    let start = Instant::now();
    let mut cluster = connection.open(catalog.clone())?;
    let mut is_told = false;
    let wanted = loop {
        match selection.resolve(&Kinds::new(Some(cluster.snapshot()), &[], &catalog)) {
            Ok(wanted) => break wanted,
            // A misspelt kind has no objects either, so that must not pass for their deletion.
            Err(unknown) if goal == Goal::Deleted => return Err(unknown),
            Err(unknown) if start.elapsed() >= common.timeout => {
                writeln!(terminal::stderr(), "{ERROR}Timed out{ERROR:#}: {}", safe(&unknown.to_string()))?;
                return Ok(Exit::TimedOut);
            }
            Err(unknown) if !std::mem::replace(&mut is_told, true) => {
                writeln!(terminal::stderr(), "{WARNING}waiting{WARNING:#}: {}", safe(&unknown.to_string()))?;
            }
            Err(_) => {}
        }
        std::thread::sleep(DISCOVERY_PAUSE);
        // The cluster has answered once, so a failure now is taken to pass.
        cluster = connection.open(catalog.clone()).unwrap_or(cluster);
    };

    let set = common.place(manifests, &connection, cluster.snapshot())?;
    let selector = args.selector.clone().unwrap_or_default();
    let subject = |wanted: Wanted| {
        let namespace = wanted.namespace((!args.all_namespaces).then_some(&connection.namespace));
        match wanted.name.clone() {
            Some(name) if namespace.is_some() || !wanted.is_namespaced() => {
                Subject::Object(Id::new(wanted.kind, namespace, &name))
            }
            name => {
                Subject::Set(Query { selector: selector.clone(), ..Query::new(wanted.kind, namespace) }, name)
            }
        }
    };
    let written = set.files.objects().filter(|object| selector.matches(object.labels()));
    let subjects: Vec<Subject> = wanted
        .into_iter()
        .map(subject)
        .chain(written.map(|object| Subject::Object(object.id().clone())))
        .collect();
    ensure!(!subjects.is_empty(), "no object of the input has those labels");

    let rollout = Rollout::wait(subjects, goal, &set.files, cluster.snapshot());
    let (rollout, timeout) =
        if common.timeout.is_zero() { (rollout.once(), ONE_LOOK) } else { (rollout, common.timeout) };
    let (wording, deadline) = (Wording::Wait(goal), start + timeout);
    Run {
        connection: &connection,
        catalog: &catalog,
        set: &set,
        format: common.output,
        wording,
        start,
        deadline,
    }
    .carry_out(rollout)
}
