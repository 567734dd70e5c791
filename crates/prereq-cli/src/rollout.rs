//! What `apply` and `wait` share: their input, their deadline, and the telling of a run.

mod lines;
mod progress;
mod summary;

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use prereq::{
    Snapshot,
    rollout::{Ending, Rollout},
};
use prereq_core::{Catalog, View, manifest::Manifest};

pub(crate) use self::lines::{Format, Wording};
use self::{lines::Lines, progress::Progress};
use crate::{
    Exit,
    cluster::{ClusterFlags, Connection},
    flags::RuleFlags,
    input::{Config, Set, exact},
    terminal,
};

const LONGEST_TIMEOUT: Duration = Duration::from_hours(365 * 24);

/// The flags of both verbs.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct RolloutFlags {
    /// A file, the .yaml, .yml and .json files of a directory, or `-` for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Read the subdirectories of -f too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A kustomization directory to render
    #[arg(short = 'k', long = "kustomize", value_name = "DIR", conflicts_with_all = ["files", "recursive"])]
    pub kustomizations: Vec<PathBuf>,
    /// The deadline of the whole run, such as 90s or 1h30m
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    pub timeout: Duration,
    /// The format
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    pub output: Format,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten, next_help_heading = "Cluster")]
    pub connection: ClusterFlags,
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    let parsed = if text == "0" { Ok(jiff::SignedDuration::ZERO) } else { text.parse() };
    let duration = parsed.ok().and_then(|duration| Duration::try_from(duration).ok());
    duration
        .filter(|duration| *duration <= LONGEST_TIMEOUT)
        .ok_or_else(|| "write a duration of at most a year with its unit, such as 90s, 5m or 1h30m".into())
}

/// Manifests that are not placed yet, and the settings and rules by which to judge them.
pub(crate) struct Bundle {
    pub config: Config,
    pub catalog: Catalog,
    pub manifests: Vec<Manifest>,
}

impl RolloutFlags {
    pub fn has_input(&self) -> bool {
        !(self.files.is_empty() && self.kustomizations.is_empty())
    }

    pub fn read(&self) -> anyhow::Result<Bundle> {
        let first = self.files.iter().chain(&self.kustomizations).next();
        let config = Config::find(first.map_or(Path::new("."), PathBuf::as_path))?;
        let mut catalog = self.rules.catalog(&config)?;
        let manifests = if self.has_input() {
            exact::read(&self.files, self.recursive, &self.kustomizations)?
        } else {
            Vec::new()
        };
        for manifest in &manifests {
            catalog.learn(manifest.object());
        }
        Ok(Bundle { config, catalog, manifests })
    }

    /// Places `manifests` by the scopes of their kinds in `cluster`.
    pub fn place(
        &self,
        manifests: Vec<Manifest>,
        connection: &Connection,
        cluster: &Snapshot,
    ) -> anyhow::Result<Set> {
        exact::place(manifests, &connection.namespace, self.connection.namespace.is_some(), |kind| {
            cluster.resource(kind).map(prereq::Resource::scope).or_else(|| cluster.catalog().scope(kind))
        })
    }
}

/// One run, from its start to the exit status.
pub(crate) struct Run<'a> {
    pub connection: &'a Connection,
    pub catalog: &'a Catalog,
    pub set: &'a Set,
    pub format: Format,
    pub wording: Wording,
    pub start: Instant,
    pub deadline: Instant,
}

impl Run<'_> {
    pub fn carry_out(&self, mut rollout: Rollout<'_>) -> anyhow::Result<Exit> {
        let mut lines = Lines::new(self.format, self.wording);
        let mut progress = Progress::start(self.format == Format::Text);
        let (mut out, mut written) = (terminal::stdout(), Ok(()));
        let observe = |rollout: &Rollout<'_>, updates: Vec<_>| {
            let text = lines.render(&updates, &rollout.lacks());
            if !text.is_empty() && written.is_ok() {
                written = progress.above(|| out.write_all(&text).and_then(|()| out.flush()));
            }
            progress.show(rollout, self.wording);
        };
        let Connection { client, runtime, .. } = self.connection;
        let ending = runtime.block_on(async {
            let interruption = interruption()?;
            anyhow::Ok(rollout.run(client.clone(), self.deadline.into(), interruption, observe).await)
        })?;
        drop(progress);
        written?;
        // The summary tells people as much.
        if self.format == Format::Json || self.wording == Wording::DryRun {
            out.write_all(&lines.render(&rollout.take_unreported(), &rollout.lacks()))?;
            out.flush()?;
        }
        let summary = summary::Summary { run: self, rollout: &rollout, tally: lines.tally, ending };
        match self.format {
            Format::Text => summary.write(&mut out).and_then(|()| out.flush()),
            Format::Json => summary.write(&mut terminal::stderr()),
        }?;
        Ok(match ending {
            Ending::Done => Exit::Fine,
            Ending::Interrupted => Exit::Interrupted,
            Ending::TimedOut if !summary.has_failures() => Exit::TimedOut,
            Ending::TimedOut | Ending::Failed => Exit::Failed,
        })
    }
}

/// Ends at Ctrl-C, or when a CI system cancels the job.
#[cfg(unix)]
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { drop(interrupt.recv().await) })
}
