//! The wall time, CPU time and peak memory of child processes.

use std::{
    ffi::OsString,
    fs,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Child, Command, ExitStatus, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use nix::{
    sys::{
        resource::{UsageWho, getrusage},
        signal::{Signal, kill},
        time::TimeValLike,
    },
    unistd::Pid,
};

/// The subcommand under which the running program must offer [`meter`].
pub const METER_COMMAND: &str = "meter";
/// `ru_maxrss` is in bytes on macOS, and in kibibytes elsewhere.
const MAX_RSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };
/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// What a process has used.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Since it started.
    pub wall: Duration,
    /// User and system time of all its threads.
    pub cpu: Duration,
    /// The largest resident set, in bytes.
    pub peak_rss: u64,
}

impl Usage {
    /// The wall time, for [`Samples::of`](crate::Samples::of).
    pub fn wall_seconds(&self) -> f64 {
        self.wall.as_secs_f64()
    }

    /// The CPU time.
    pub fn cpu_seconds(&self) -> f64 {
        self.cpu.as_secs_f64()
    }

    /// The peak resident set, in millions of bytes.
    #[expect(clippy::cast_precision_loss, reason = "no process is that large")]
    pub fn peak_megabytes(&self) -> f64 {
        self.peak_rss as f64 / 1e6
    }
}

/// Runs the program of `command` to its end, with its arguments, directory and added or removed variables,
/// and no input. The caller judges the exit status and the output.
///
/// A child's peak memory starts at its parent's, so a fresh small process, [`meter`], is its parent.
pub fn measure(command: &Command) -> Result<(Usage, Output)> {
    run_metered(command, Duration::MAX)
}

/// As [`measure`], but a program that is still running after `limit` is killed, and gives `None`.
pub fn measure_within(command: &Command, limit: Duration) -> Result<Option<(Usage, Output)>> {
    Ok(Some(run_metered(command, limit)?).filter(|(usage, _)| usage.wall < limit))
}

fn run_metered(command: &Command, limit: Duration) -> Result<(Usage, Output)> {
    let record = tempfile::NamedTempFile::new()?;
    fs::write(record.path(), serde_json::to_vec(&limit)?)?;
    let mut metered = Command::new(std::env::current_exe()?);
    metered
        .arg(METER_COMMAND)
        .arg(record.path())
        .arg("--")
        .arg(command.get_program())
        .args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => metered.env(name, value),
            None => metered.env_remove(name),
        };
    }
    if let Some(directory) = command.get_current_dir() {
        metered.current_dir(directory);
    }
    let output = metered.stdin(Stdio::null()).output()?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    let (status, wall, cpu, peak_rss) = serde_json::from_slice(&fs::read(record.path())?)?;
    Ok((Usage { wall, cpu, peak_rss }, Output { status: ExitStatus::from_raw(status), ..output }))
}

/// The other half of [`measure`]: runs a command line within the time limit in `record`, and replaces that
/// with what it used.
pub fn meter(record: &Path, command_line: &[OsString]) -> Result<()> {
    let (program, arguments) = command_line.split_first().context("there is nothing to run")?;
    let limit: Duration = serde_json::from_slice(&fs::read(record)?)?;
    let started = Instant::now();
    let child = Command::new(program).args(arguments).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", program.display()))?;
    let id = Pid::from_raw(child.id().try_into()?);
    // This thread ends with the process, straight after the child.
    thread::spawn(move || {
        thread::sleep(limit);
        kill(id, Signal::SIGKILL)
    });
    let status = child.wait()?;
    let wall = started.elapsed();
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let cpu = cpu_time(&used)?;
    let peak_rss = u64::try_from(used.max_rss())? * MAX_RSS_UNIT;
    Ok(fs::write(record, serde_json::to_vec(&(status.into_raw(), wall, cpu, peak_rss))?)?)
}

/// The CPU time that the running program has used, without its children's.
pub fn own_cpu_seconds() -> Result<f64> {
    Ok(cpu_time(&getrusage(UsageWho::RUSAGE_SELF)?)?.as_secs_f64())
}

fn cpu_time(used: &nix::sys::resource::Usage) -> Result<Duration> {
    Ok(Duration::from_micros((used.user_time() + used.system_time()).num_microseconds().try_into()?))
}

/// A process that runs until this is dropped, such as an operator.
#[must_use = "the process is killed when this is dropped"]
pub struct Daemon {
    child: Child,
    started: Instant,
}

impl Daemon {
    /// Starts it.
    pub fn start(command: &mut Command) -> Result<Self> {
        let started = Instant::now();
        let child =
            command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self { child, started })
    }

    /// The process, for its pipes.
    pub fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// What it has used so far, with CPU time in steps of 10 ms. This needs Linux.
    pub fn usage(&self) -> Result<Usage> {
        let read = |file: &str| {
            let path = format!("/proc/{}/{file}", self.child.id());
            fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
        };
        let (stat, status) = (read("stat")?, read("status")?);
        // The program's name comes before these fields, and may hold spaces.
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks: u32 = fields.skip(11).take(2).map(str::parse::<u32>).sum::<Result<_, _>>()?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        let kibibytes: u64 = peak.context("the process has ended")?.parse()?;
        Ok(Usage { wall: self.started.elapsed(), cpu: TICK * ticks, peak_rss: kibibytes * 1024 })
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
