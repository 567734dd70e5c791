//! Whether time and memory grow in step with the input, on shapes that invite quadratic work or deep recursion.

mod shapes;

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use bench_harness::{Options, Samples, Target, Unit, Usage, measure};

use self::shapes::{SHAPES, Verb};

/// Ten times the input may cost this much more. Sorting and colder caches add to the 10 of linear work; quadratic
/// work would give 100.
const GROWTH: Target = Target::AtMost(15.0);

type Reading = fn(&Usage) -> f64;

/// A command, and what its output has to hold for the run to count.
struct Contestant {
    command: Command,
    expected: String,
}

impl Contestant {
    fn new(program: &Path, verb: &Verb, file: &Path, size: usize) -> Result<Self> {
        fs::write(file, (verb.input)(size))?;
        let mut command = Command::new(program);
        command.args(verb.arguments.split(' ')).arg(file);
        Ok(Self { command, expected: (verb.expected)(size) })
    }

    fn run(&self) -> Result<Usage> {
        let (usage, output) = measure(&self.command)?;
        let text = String::from_utf8_lossy(&output.stdout);
        ensure!(
            text.contains(&self.expected),
            "{:?} ended with {} and {:?}, without {:?}",
            self.command,
            output.status,
            text.lines().last(),
            self.expected
        );
        Ok(usage)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let (prereq, operator) = (options.build("prereq")?, options.build("library-plan")?);
    let folder = tempfile::tempdir()?;
    let mut report = options.report("scale");
    for shape in SHAPES {
        for size in options.sizes(&[shape.size]) {
            for verb in shape.verbs {
                let program = if verb.arguments == "plan" { &operator } else { &prereq };
                let contestant =
                    |size| Contestant::new(program, verb, &folder.path().join(format!("{size}.yaml")), size);
                let runs = options
                    .interleave(&[contestant(size.div_ceil(10))?, contestant(size)?], Contestant::run)?;
                report.section(&format!(
                    "{size} {}: {}",
                    shape.title,
                    verb.arguments.trim_end_matches(" -f")
                ));
                let measures: [(_, Reading, _); 2] = [
                    ("CPU", Usage::cpu_seconds, Unit::Seconds),
                    ("peak memory", Usage::peak_megabytes, Unit::Megabytes),
                ];
                for (name, read, unit) in measures {
                    let (tenth, all) = (Samples::of(&runs[0], read), Samples::of(&runs[1], read));
                    report.figure(name, &all, unit);
                    report.judge_ratio(&format!("{name} against a tenth of the input"), &all, &tenth, GROWTH);
                }
            }
        }
    }
    report.finish();
    Ok(())
}
