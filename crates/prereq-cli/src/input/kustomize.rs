//! Renders kustomizations with the user's own kustomize.
//!
//! Every file that a rendering would read is found first (`file`, `tree`), so that nothing remote is fetched
//! unasked. The program then runs on a scratch kustomization (`program`), and each object that it prints is
//! traced back to its source (`origin`).

mod file;
mod origin;
mod program;
mod tree;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use prereq_core::{
    Memo,
    manifest::{self, Location, Source},
};
use serde_json::{Map, Value, json};

pub use self::program::Kustomize;
pub(super) use self::{
    file::{Kustomization, Role, file_in, is_file_name},
    origin::ORIGIN,
    tree::Tree,
};
use self::{origin::Sources, program::Failure};
use super::{Code, Notice, Options, part::Part, paths, plain};

/// What to render. All paths are canonical.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Build {
    /// The directory that it is known by.
    pub directory: PathBuf,
    /// Kustomization directories and manifest files.
    pub resources: Vec<PathBuf>,
    pub components: Vec<PathBuf>,
    /// More fields of a kustomization to lay over them. None names a file.
    pub overlay: Map<String, Value>,
}

impl Build {
    pub fn of(directory: &Path) -> Self {
        Self {
            directory: directory.into(),
            resources: vec![directory.into()],
            components: Vec::new(),
            overlay: Map::new(),
        }
    }
}

/// Directories of plugin configurations may use such directories in turn, to this depth.
const PLUGIN_DEPTH: usize = 8;

pub(super) struct Renderer<'a> {
    options: &'a Options,
    program: OnceLock<Option<Kustomize>>,
    kustomizations: Memo<PathBuf, Arc<Kustomization>>,
    outputs: Memo<Build, Result<Source, Failure>>,
    sources: Sources,
}

impl<'a> Renderer<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            program: OnceLock::new(),
            kustomizations: Memo::default(),
            outputs: Memo::default(),
            sources: Sources::new(),
        }
    }

    /// The kustomization in the canonical `directory`.
    pub fn kustomization(&self, directory: &Path) -> Arc<Kustomization> {
        let read = || Arc::new(Kustomization::read(directory, self.options.allow_remote));
        self.kustomizations.racing(directory.into(), read)
    }

    /// Renders `build`. If that fails, the notice is at `place` unless there is a better one.
    pub fn render(&self, build: &Build, place: &Location) -> Part {
        let tree = Tree::of(build, self);
        let mut part = Part {
            inputs: tree.inputs().map(Path::to_owned).collect(),
            component_files: tree.component_files(),
            ..Part::default()
        };
        let own_namespace = tree
            .kustomizations
            .iter()
            .find(|own| own.directory == build.directory)
            .and_then(|own| own.namespace());
        let namespace = build.overlay.get("namespace").and_then(Value::as_str).or(own_namespace.as_deref());

        let omissions =
            tree.kustomizations.iter().flat_map(|own| &own.omissions).map(|omission| omission.notice.clone());
        let obstacles = tree.obstacles();
        let can_run = obstacles.is_empty();
        for notice in omissions.chain(obstacles) {
            part.add_gap(notice, namespace);
        }
        if can_run {
            for notice in self.run(build, &tree, place, &mut part).err().into_iter().flatten() {
                part.add_gap(notice, namespace);
            }
        }
        part
    }

    fn run(&self, build: &Build, tree: &Tree, place: &Location, part: &mut Part) -> Result<(), Vec<Notice>> {
        let name = paths::name(&build.directory);
        let Some(program) =
            self.program.get_or_init(|| self.options.kustomize.clone().or_else(Kustomize::find))
        else {
            let message = format!("{name} was not checked: neither kustomize nor kubectl is on PATH");
            return Err(vec![
                Notice::new(Code::RenderFailed, place.clone(), message).with_help("install either of them"),
            ]);
        };
        self.check_plugins(program, tree, 0).map_err(|notice| vec![notice])?;
        let output = self.outputs.once(build.clone(), || program.run(build, tree, self.options.allow_remote));
        let output = output.map_err(|failure| self.explain(&failure, program, build, tree, place))?;
        let loaded = manifest::load(&output);
        let tracer = self.sources.tracer(tree);
        for manifest in &loaded.manifests {
            plain::admit(tracer.trace(manifest), part);
        }
        part.passed_over += loaded.skipped.len();
        if loaded.errors.is_empty() {
            return Ok(());
        }
        // The same fault in a source file has a place that the user can open.
        let in_sources = self.sources.errors(tree);
        Err(if in_sources.is_empty() {
            loaded.errors.into_iter().map(Notice::from).collect()
        } else {
            in_sources
        })
    }

    /// A directory's patches can put an address into the plugin configurations that it renders to, where no file shows
    /// it. So they are rendered and read before anything runs them.
    fn check_plugins(&self, program: &Kustomize, tree: &Tree, depth: usize) -> Result<(), Notice> {
        for directory in tree.plugin_directories().filter(|_| !self.options.allow_remote) {
            let place = self.kustomization(directory).location();
            if depth == PLUGIN_DEPTH {
                let message = format!("directories of plugins nest deeper than the limit of {PLUGIN_DEPTH}");
                return Err(Notice::new(Code::RenderFailed, place, message));
            }
            let mut build = Build::of(directory);
            // Configurations that are marked as local would be left out of the output, and still be run.
            build
                .overlay
                .insert("commonAnnotations".into(), json!({"config.kubernetes.io/local-config": "false"}));
            let inner = Tree::of(&build, self);
            self.check_plugins(program, &inner, depth + 1)?;
            let output = self.outputs.once(build.clone(), || program.run(&build, &inner, false));
            let Some(configurations) = output.ok().and_then(|output| manifest::documents(&output).ok())
            else {
                let message = format!("the plugins in {} do not render", paths::name(directory));
                let help = format!("run {}", program.command_line(directory));
                return Err(Notice::new(Code::RenderFailed, place, message).with_help(help));
            };
            if let Some(remote) = Kustomization::remote_in_plugins(directory, &configurations) {
                return Err(Notice { location: place, ..remote });
            }
        }
        Ok(())
    }

    fn explain(
        &self,
        failure: &Failure,
        program: &Kustomize,
        build: &Build,
        tree: &Tree,
        place: &Location,
    ) -> Vec<Notice> {
        let name = paths::name(&build.directory);
        let notice = |code, message: String| Notice::new(code, place.clone(), message);
        let in_sources = self.sources.errors(tree);
        match failure {
            Failure::NotRun(reason) => {
                vec![notice(Code::RenderFailed, format!("{name} could not be rendered: {reason}"))]
            }
            Failure::Refused(_) if !in_sources.is_empty() => in_sources,
            Failure::Refused(_) if tree.has_omissions() => {
                vec![notice(
                    Code::NotRendered,
                    format!("{name} was not checked: it does not render without what was left out"),
                )]
            }
            Failure::Refused(message) => {
                // kustomize quotes whole patches and objects in its errors.
                let may_quote_secret = self.options.allow_remote
                    || tree.mentions("Secret")
                    || tree.mentions("secretGenerator")
                    || Value::from(build.overlay.clone()).to_string().contains("Secret");
                let reason = if may_quote_secret {
                    "its message is not shown, as it could quote a Secret"
                } else {
                    message
                };
                let failed =
                    notice(Code::RenderFailed, format!("kustomize could not render {name}: {reason}"));
                vec![failed.with_help(format!("run {}", program.command_line(&build.directory)))]
            }
        }
    }
}
