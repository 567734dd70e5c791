//! Paths are compared in their canonical form, and shown relative to the working directory.

use std::{
    env,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use prereq_core::manifest::{Error, Source};

static WORKING_DIRECTORY: LazyLock<PathBuf> =
    LazyLock::new(|| canonical(&env::current_dir().unwrap_or_default()));

pub(super) fn working_directory() -> &'static Path {
    &WORKING_DIRECTORY
}

/// A path that does not resolve, such as that of a pipe, stays as it is.
pub(super) fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn shortened(path: &Path) -> &Path {
    match path.strip_prefix(working_directory()) {
        Ok(rest) if rest.as_os_str().is_empty() => Path::new("."),
        Ok(rest) => rest,
        Err(_) => path,
    }
}

pub(super) fn name(path: &Path) -> String {
    shortened(path).display().to_string()
}

/// The name as one word of a command that the user may paste into a shell.
pub(super) fn shell_word(path: &Path) -> String {
    let name = name(path);
    let name = if name.starts_with('-') { format!("./{name}") } else { name };
    if name.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        name
    } else {
        format!("'{}'", name.replace('\'', r"'\''"))
    }
}

pub(super) fn open(path: &Path) -> Result<Source, Error> {
    Source::open(shortened(path))
}

pub(super) fn is_repository_root(directory: &Path) -> bool {
    directory.join(".git").exists()
}
