//! Finds the files under a directory that may hold manifests.

use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use prereq_core::manifest::{Error, Location, has_manifest_extension};

use super::{Code, Config, Notice, kustomize, paths};

const CHART: &str = "Chart.yaml";

/// The canonical paths of the files under the canonical `directory`, ordered by name.
///
/// Hidden directories are walked, as manifests are often kept in one. Only ignore files that are checked in
/// count, so that every machine gets the same answer.
pub(super) fn files(directory: &Path, config: &Config, notices: &mut Vec<Notice>) -> Vec<PathBuf> {
    let config = config.clone();
    let walk = WalkBuilder::new(directory)
        .standard_filters(false)
        .git_ignore(true)
        .parents(true)
        // Within a repository, this stops the search for ignore files at its root.
        .require_git(directory.ancestors().any(paths::is_repository_root))
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |entry| {
            let is_directory = entry.file_type().is_some_and(|kind| kind.is_dir());
            entry.file_name() != ".git" && !config.ignores(entry.path(), is_directory)
        })
        .build();
    let mut files = Vec::new();
    for entry in walk {
        match entry {
            Ok(entry) if !has_manifest_extension(entry.path()) && !kustomize::is_file_name(entry.path()) => {}
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                files.push(entry.into_path());
            }
            Ok(link) if link.path().is_file() => files.push(paths::canonical(link.path())),
            Err(error) if error.is_io() => {
                notices.push(Error::unreadable(paths::name(directory), &error).into());
            }
            // What is no file is passed over, and so is a malformed line of an ignore file, as Git does.
            Ok(_) | Err(_) => {}
        }
    }
    files
}

/// The outermost Helm chart of which `file` is a template, a subchart or the description.
pub(super) fn chart_of(file: &Path) -> Option<&Path> {
    let is_chart_part = |path: &&Path| {
        path.file_name().is_some_and(|name| name == "templates" || name == "charts" || name == CHART)
    };
    file.ancestors()
        .filter(is_chart_part)
        .map(paths::parent)
        .filter(|chart| chart.join(CHART).is_file())
        .last()
}

pub(super) fn chart_notice(chart: &Path) -> Notice {
    let message = format!("{} is a Helm chart, and its templates were not checked", paths::name(chart));
    Notice::new(Code::HelmChart, Location::of_file(paths::name(&chart.join(CHART))), message)
        .with_help(format!("helm template {} | prereq check -", paths::shell_word(chart)))
}
