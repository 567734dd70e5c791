//! A repository's `.prereq.yaml`.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use prereq_core::manifest::{self, Error, Problem, Source};
use serde::{Deserialize, de::IgnoredAny};

use super::{External, paths};

/// The version of the format that this release reads.
const VERSION: &str = "1";

/// A repository's settings. The default is that of a repository without the file.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The file that they came from.
    pub file: Option<PathBuf>,
    /// Objects that someone else supplies.
    pub external: Vec<External>,
    /// Files and directories of catalog rules, as absolute paths. They are never read as manifests.
    pub rules: Vec<PathBuf>,
    ignored: Option<Gitignore>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map of `version`, `external`, `rules` and `ignore`")]
struct Fields {
    #[serde(rename = "version")]
    _version: Option<IgnoredAny>,
    external: Option<Vec<External>>,
    rules: Option<Vec<PathBuf>>,
    ignore: Option<Vec<String>>,
}

impl Config {
    /// The file's name.
    pub const FILE: &str = ".prereq.yaml";

    /// The nearest file at or above `path`, up to the root of its repository. `-` is the working directory.
    pub fn find(path: &Path) -> Result<Self, Error> {
        let start =
            if path == Path::new("-") { paths::working_directory().into() } else { paths::canonical(path) };
        let holds_file = |directory: &Path| directory.join(Self::FILE).is_file();
        match start
            .ancestors()
            .find(|directory| holds_file(directory) || paths::is_repository_root(directory))
        {
            Some(directory) if holds_file(directory) => Self::load(&directory.join(Self::FILE)),
            _ => Ok(Self::default()),
        }
    }

    /// Reads a file. The paths in it are relative to its directory.
    pub fn load(file: &Path) -> Result<Self, Error> {
        let file = paths::canonical(file);
        Self::parse(&paths::open(&file)?, file)
    }

    /// Reads `source` as the text of `file`, which is an absolute path.
    pub fn parse(source: &Source, file: PathBuf) -> Result<Self, Error> {
        let directory = paths::parent(&file);
        let refusal = |location, message: String| Error { location, problem: Problem::Shape(message) };
        let documents = manifest::documents(source)?;
        let root = match &documents[..] {
            [] => return Ok(Self { file: Some(file), ..Self::default() }),
            [only] => only.root(),
            [_, second, ..] => return Err(refusal(second.root().location(), "expected one document".into())),
        };
        // Checked first: the fields of a later version would be refused for the wrong reason.
        if root.get("version").is_some_and(|version| version.json().trim_matches('"') != VERSION) {
            return Err(refusal(
                root.locate("version"),
                format!("this release of prereq reads version {VERSION} only"),
            ));
        }
        let fields: Fields = root.deserialize()?;
        let mut ignored = GitignoreBuilder::new(directory);
        for (index, line) in fields.ignore.iter().flatten().enumerate() {
            let place = || root.locate(&format!("ignore[{index}]"));
            let line = line.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(line);
            ignored.add_line(None, line).map_err(|error| refusal(place(), error.to_string()))?;
        }
        Ok(Self {
            external: fields.external.unwrap_or_default(),
            rules: fields
                .rules
                .iter()
                .flatten()
                .map(|path| paths::canonical(&directory.join(path)))
                .collect(),
            ignored: Some(
                ignored.build().map_err(|error| refusal(root.locate("ignore"), error.to_string()))?,
            ),
            file: Some(file),
        })
    }

    /// Whether a walk leaves out this canonical path.
    pub(super) fn ignores(&self, path: &Path, is_directory: bool) -> bool {
        let matches = |ignored: &Gitignore| {
            path.starts_with(ignored.path()) && ignored.matched(path, is_directory).is_ignore()
        };
        path.ends_with(Self::FILE)
            || self.rules.iter().any(|rules| rules == path)
            || self.ignored.as_ref().is_some_and(matches)
    }
}
