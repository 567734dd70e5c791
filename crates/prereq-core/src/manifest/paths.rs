//! The arguments of `kubectl -f`.

use std::{
    io,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::{Error, Loaded, Source, load::load_keeping};

/// Whether kubectl reads this file when it finds it in a directory.
pub fn has_manifest_extension(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    [".json", ".yaml", ".yml"].iter().any(|extension| name.ends_with(extension.as_bytes()))
}

/// Reads what `kubectl -f` would, in the same order: a file whatever its name, `-` for standard input, and the
/// `.json`, `.yaml` and `.yml` files of a directory; with `recursive`, those of its subdirectories too.
///
/// A path that does not exist is tried as a pattern, such as `apps/*.yaml`. URLs are refused.
pub fn read_paths(paths: &[impl AsRef<Path>], recursive: bool) -> Loaded {
    let files: Vec<_> = paths.iter().flat_map(|path| expand(path.as_ref(), recursive)).collect();
    let read = |file: Result<PathBuf, Error>| {
        let source = match file? {
            path if path == Path::new("-") => Source::from_reader(Source::STDIN, io::stdin().lock()),
            path => Source::open(&path),
        };
        Ok::<_, Error>(load_keeping(&source?, true))
    };
    let parts: Vec<Loaded> =
        files.into_par_iter().map(|file| read(file).unwrap_or_else(Loaded::from)).collect();
    parts.into_iter().collect()
}

fn expand(path: &Path, recursive: bool) -> Vec<Result<PathBuf, Error>> {
    let name = path.to_string_lossy();
    if name == "-" {
        return vec![Ok(path.into())];
    }
    if name.starts_with("http://") || name.starts_with("https://") {
        // The rest of a URL can hold a token.
        return vec![Err(Error::unreadable(
            "<url>",
            &"URLs are not fetched; download the file, or pipe it to `-f -`",
        ))];
    }
    let matches: Vec<PathBuf> =
        if path.exists() { Vec::new() } else { glob::glob(&name).into_iter().flatten().flatten().collect() };
    if matches.is_empty() {
        walk(path, recursive)
    } else {
        matches.iter().flat_map(|path| walk(path, recursive)).collect()
    }
}

fn walk(root: &Path, recursive: bool) -> Vec<Result<PathBuf, Error>> {
    if !root.is_dir() {
        return vec![Ok(root.into())];
    }
    let entries = WalkDir::new(root).max_depth(if recursive { usize::MAX } else { 1 }).sort_by_file_name();
    let file = |entry: Result<walkdir::DirEntry, walkdir::Error>| match entry {
        Ok(entry) => (!entry.file_type().is_dir() && has_manifest_extension(entry.path()))
            .then(|| Ok(entry.into_path())),
        Err(error) => {
            let name = error.path().unwrap_or(root).display().to_string();
            Some(Err(Error::unreadable(
                name,
                &error.io_error().map_or(io::ErrorKind::Other, io::Error::kind),
            )))
        }
    };
    entries.into_iter().filter_map(file).collect()
}
