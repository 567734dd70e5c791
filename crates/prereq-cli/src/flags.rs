//! The flags that say which files and rules to read.

use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use prereq_core::{
    Catalog,
    manifest::{Source, has_manifest_extension},
};

use crate::input::{self, Config, Input, Options};

/// Rules beside the built-in ones.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RuleFlags {
    /// More catalog rules: a file, or a directory of them
    #[arg(long, value_name = "PATH")]
    pub rules: Vec<PathBuf>,
}

impl RuleFlags {
    /// The built-in rules, then those that `config` names, then those of the flags.
    pub fn catalog(&self, config: &Config) -> anyhow::Result<Catalog> {
        let mut catalog = Catalog::default();
        for path in config.rules.iter().chain(&self.rules) {
            for file in
                rule_files(path).with_context(|| format!("cannot read rules from {}", path.display()))?
            {
                catalog.add_rules(&Source::open(&file)?)?;
            }
        }
        Ok(catalog)
    }
}

fn rule_files(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| has_manifest_extension(file) && !file.ends_with(Config::FILE));
    if files.is_empty() {
        bail!("it has no .yaml, .yml or .json file");
    }
    files.sort();
    Ok(files)
}

/// Manifests to read as a repository.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct InputFlags {
    /// A file, a directory to read recursively, or `-` for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// A kustomization directory to render
    #[arg(short = 'k', long = "kustomize", value_name = "DIR")]
    pub kustomizations: Vec<PathBuf>,
    /// Let kustomize fetch remote bases
    #[arg(long)]
    pub allow_remote: bool,
    /// Accepted for kubectl's sake: directories are always read recursively
    #[arg(short = 'R', long, hide = true)]
    pub recursive: bool,
    /// More rules.
    #[command(flatten)]
    pub rules: RuleFlags,
}

/// Manifests, and the settings and rules by which to judge them.
#[derive(Debug)]
pub struct Repository {
    /// The settings that apply to the first path.
    pub config: Config,
    /// All rules, with the input's CRDs learnt.
    pub catalog: Catalog,
    /// The manifests. What could not be read is among its notices.
    pub input: Input,
}

impl InputFlags {
    /// Whether no manifests were named.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.kustomizations.is_empty()
    }

    /// Reads everything. Objects that name no namespace are put in `namespace`. With no paths, the input is empty
    /// and the settings are those of the working directory.
    pub fn read(&self, namespace: &str) -> anyhow::Result<Repository> {
        let first = self.files.iter().chain(&self.kustomizations).next();
        let config = Config::find(first.map_or(Path::new("."), PathBuf::as_path))?;
        let mut catalog = self.rules.catalog(&config)?;
        let mut options = Options {
            paths: self.files.clone(),
            kustomizations: self.kustomizations.clone(),
            namespace: namespace.into(),
            allow_remote: self.allow_remote,
            kustomize: None,
            config,
        };
        // A walk must not take these for manifests.
        options.config.rules.extend(self.rules.rules.iter().filter_map(|path| path.canonicalize().ok()));
        let input = input::read(&options, io::stdin().lock(), |kind| catalog.scope(kind));
        for manifest in input.sets.iter().flat_map(|set| set.files.definitions()) {
            catalog.learn(manifest.object());
        }
        Ok(Repository { config: options.config, catalog, input })
    }
}
