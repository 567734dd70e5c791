//! Every verb on inputs of different shapes, to show one that costs more than its size explains.

mod layouts;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bench_harness::{Daemon, Options, Report, Samples, Unit, Usage, measure, probe};
use prereq_testkit::{Binaries, ControlPlane};

use self::layouts::LAYOUTS;
use super::check::input::{OBJECTS_PER_APPLICATION, generate};

/// The arguments of a command that runs in the folder of the input, and what it has to print for the run to count.
type Verb<'a> = (&'a str, String);

struct Bench<'a> {
    options: &'a Options,
    prereq: PathBuf,
    kubectl: PathBuf,
    report: Report,
}

pub fn run(options: &Options) -> Result<()> {
    let prereq = options.build("prereq")?;
    let kubectl = Binaries::find()?.kubectl.context("the test binaries include no kubectl")?;
    let mut bench = Bench { options, prereq, kubectl, report: options.report("shapes") };
    for size in options.sizes(&[10_000]) {
        let (text, _) = generate(options.rng(), false, |made, _| made * OBJECTS_PER_APPLICATION >= size);
        let documents: Vec<&str> = text.split("\n---\n").skip(1).collect();
        for layout in &LAYOUTS {
            let folder = tempfile::tempdir()?;
            let objects = (layout.write)(folder.path(), &documents)?;
            bench.report.section(&format!("{objects} objects in {}", layout.title));
            let sound = [
                format!("{objects} objects checked: no errors"),
                format!("Nothing is held ({objects} objects)"),
            ];
            bench.on_files(folder.path(), sound)?;
            if layout.is_applied {
                bench.on_a_cluster(folder.path(), objects)?;
            }
        }
    }
    match env::var_os("PREREQ_CORPUS") {
        Some(corpus) => {
            bench.report.section("The corpus");
            bench.on_files(
                &Path::new(&corpus).join("manifests"),
                ["objects checked", "held"].map(String::from),
            )?;
        }
        None => println!("\nThe corpus is left out: PREREQ_CORPUS is not set"),
    }
    Ok(())
}

impl Bench<'_> {
    fn on_files(&self, folder: &Path, [checked, held]: [String; 2]) -> Result<()> {
        let verbs = [("check .", checked), ("why -f .", held), ("graph -f .", "─ Secret ".into())];
        self.time(folder, None, &verbs)?;
        if folder.join("kustomization.yaml").exists() {
            let mut render = Command::new(&self.kubectl);
            render.arg("kustomize").arg(folder);
            let runs = self.options.interleave(&[render], |render| expect(render, "kind: Secret"))?;
            self.print("kubectl kustomize alone", &runs[0]);
        }
        Ok(())
    }

    fn on_a_cluster(&self, folder: &Path, objects: usize) -> Result<()> {
        // No controller may change the objects, or compete for the processor.
        let mut binaries = Binaries::find()?;
        binaries.controller_manager = None;
        let plane = ControlPlane::start_with(binaries)?;
        let kubeconfig = Some(plane.kubeconfig());
        let apply = "apply --no-wait -f .";
        let first = expect(&self.command(folder, kubeconfig, apply)?, &format!("{objects} created"))?;
        self.print("apply of new objects, once", &[first]);
        let verbs = [
            (apply, format!("{objects} unchanged")),
            ("wait --for exists -f .", format!("{objects} present")),
            ("check --cluster -A", "objects checked: no errors".into()),
            ("why -A", " objects".into()),
            ("graph -A", "─ Secret ".into()),
        ];
        self.time(folder, kubeconfig, &verbs)?;
        let runs = self.options.interleave(&[()], |()| self.serve(folder, plane.kubeconfig()))?;
        self.print("serve, until it is ready", &runs[0]);
        Ok(())
    }

    fn serve(&self, folder: &Path, kubeconfig: &Path) -> Result<Usage> {
        let address = probe::free_address()?;
        let arguments = format!("serve --no-events --metrics-listen {address}");
        let mut server =
            Daemon::start(self.command(folder, Some(kubeconfig), &arguments)?.stderr(Stdio::null()))?;
        while !probe::is_ready(address) {
            ensure!(server.usage()?.wall < Duration::from_mins(1), "serve does not get ready");
            ensure!(server.child().try_wait()?.is_none(), "serve has ended");
            sleep(Duration::from_millis(10));
        }
        server.usage()
    }

    fn command(&self, folder: &Path, kubeconfig: Option<&Path>, arguments: &str) -> Result<Command> {
        let mut command = Command::new(&self.prereq);
        // Kustomizations are rendered by this kubectl, whatever else is installed.
        command.env("PATH", self.kubectl.parent().context("kubectl is in no folder")?);
        command.env("KUBECONFIG", kubeconfig.map_or_else(|| folder.join("none"), Path::to_owned));
        command.current_dir(folder).args(arguments.split(' '));
        Ok(command)
    }

    fn time(&self, folder: &Path, kubeconfig: Option<&Path>, verbs: &[Verb<'_>]) -> Result<()> {
        let runs = self.options.interleave(verbs, |(arguments, expected)| {
            expect(&self.command(folder, kubeconfig, arguments)?, expected)
        })?;
        verbs.iter().zip(&runs).for_each(|((arguments, _), runs)| self.print(arguments, runs));
        Ok(())
    }

    fn print(&self, name: &str, runs: &[Usage]) {
        self.report.figure(name, &Samples::of(runs, Usage::wall_seconds), Unit::Seconds);
        self.report.figure("  peak memory", &Samples::of(runs, Usage::peak_megabytes), Unit::Megabytes);
    }
}

fn expect(command: &Command, expected: &str) -> Result<Usage> {
    let (usage, output) = measure(command)?;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(
        text.contains(expected),
        "{command:?} ended with {:?}, without {expected:?}",
        text.lines().last()
    );
    Ok(usage)
}
