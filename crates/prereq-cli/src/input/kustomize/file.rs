//! One kustomization file, and everything that it names.

use std::path::{Path, PathBuf};

use prereq_core::manifest::{self, Document, Error, Location, Node};
use serde_json::Value;

use crate::input::{Code, Notice, paths};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The fields that lead to a file, in a kustomization or in the configuration of a built-in plugin.
const FILE_FIELDS: [&str; 14] = [
    "configmapgenerator",
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "openapi",
    "patchesjson6902",
    "path",
    "paths",
    "replacements",
    "secretgenerator",
    "targetfilepath",
    "patches",
];

pub(in crate::input) fn is_file_name(path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
}

/// The kustomization file of a directory. A Flux Kustomization that was saved under such a name is none.
pub(in crate::input) fn file_in(directory: &Path) -> Option<PathBuf> {
    let file = FILE_NAMES.iter().map(|name| directory.join(name)).find(|file| file.is_file())?;
    let documents = paths::open(&file).and_then(|source| manifest::documents(&source)).unwrap_or_default();
    let api_version = documents.first().and_then(|document| document.root().text("apiVersion"));
    api_version.is_none_or(|version| version.starts_with("kustomize.config.k8s.io/")).then_some(file)
}

/// What a kustomization does with a path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::input) enum Role {
    Resource,
    Component,
    Patch,
    /// A patch that selects its targets, whatever name it carries itself.
    TargetedPatch,
    /// A directory that renders to the configurations of plugins.
    Plugins,
    Other,
}

/// An entry that is left out of the rendering.
pub(in crate::input) struct Omission {
    field: String,
    index: usize,
    pub notice: Notice,
}

#[derive(Default)]
pub(in crate::input) struct Kustomization {
    pub directory: PathBuf,
    pub file: PathBuf,
    pub document: Option<Document>,
    pub directories: Vec<(PathBuf, Role)>,
    pub files: Vec<(PathBuf, Role)>,
    pub omissions: Vec<Omission>,
    /// Why it cannot be rendered at all.
    pub obstacles: Vec<Notice>,
    allow_remote: bool,
}

impl Kustomization {
    pub fn read(directory: &Path, allow_remote: bool) -> Self {
        let mut own = Self { directory: directory.into(), allow_remote, ..Self::default() };
        let Some(file) = file_in(directory) else {
            own.file = directory.join(FILE_NAMES[0]);
            own.obstacles
                .push(Error::unreadable(paths::name(directory), &"it has no kustomization.yaml").into());
            return own;
        };
        match paths::open(&file).and_then(|source| manifest::documents(&source)) {
            Ok(documents) => own.document = documents.into_iter().next(),
            Err(error) => own.obstacles.push(error.into()),
        }
        own.file = paths::canonical(&file);
        if let Some(document) = own.document.clone() {
            document.root().children().for_each(|field| own.read_field(field));
        }
        own
    }

    /// Checks plugin configurations that are rendered from `file` for `directory`, which their paths start from.
    pub fn of_plugins(directory: &Path, file: &Path, allow_remote: bool) -> Self {
        let mut own =
            Self { directory: directory.into(), file: file.into(), allow_remote, ..Self::default() };
        let configurations =
            paths::open(file).and_then(|source| manifest::documents(&source)).unwrap_or_default();
        own.read_plugins(&configurations);
        own
    }

    /// The notice to give if any of these plugin configurations would fetch something.
    pub fn remote_in_plugins(directory: &Path, configurations: &[Document]) -> Option<Notice> {
        let mut own = Self { directory: directory.into(), ..Self::default() };
        own.read_plugins(configurations);
        own.obstacles.into_iter().find(|notice| notice.code == Code::NotRendered)
    }

    pub fn is_component(&self) -> bool {
        self.document
            .as_ref()
            .and_then(|document| document.root().text("kind"))
            .is_some_and(|kind| kind == "Component")
    }

    pub fn namespace(&self) -> Option<String> {
        Some(self.document.as_ref()?.root().text("namespace")?.into_owned())
    }

    pub fn location(&self) -> Location {
        Location::of_file(paths::name(&self.file))
    }

    /// Its content without the omissions.
    pub fn reduced(&self) -> Value {
        let mut value = self.document.as_ref().map(|document| document.root().value()).unwrap_or_default();
        for omission in self.omissions.iter().rev() {
            if let Some(entries) = value[&omission.field].as_array_mut() {
                entries.remove(omission.index);
            }
        }
        value
    }

    fn read_field(&mut self, field: Node<'_>) {
        let key = field.key().unwrap_or_default();
        let entries = field.children().filter(|_| field.is_list()).enumerate();
        let omit = |index, notice| Omission { field: key.to_string(), index, notice };
        // kustomize reads its fields in any case.
        match &*key.to_lowercase() {
            name @ ("resources" | "bases" | "components") => {
                let role = if name == "components" { Role::Component } else { Role::Resource };
                for (index, entry) in entries {
                    let remote = self.add(entry, role);
                    self.omissions.extend(remote.map(|notice| omit(index, notice)));
                }
            }
            "generators" | "transformers" | "validators" => {
                for (index, entry) in entries {
                    let unavailable = self.add_plugin(entry);
                    self.omissions.extend(unavailable.map(|notice| omit(index, notice)));
                }
            }
            "helmcharts" | "helmchartinflationgenerator" => {
                for (index, entry) in entries {
                    let help = format!(
                        "kustomize build --enable-helm {} | prereq check -",
                        paths::shell_word(&self.directory)
                    );
                    let notice =
                        Notice::new(Code::NotRendered, entry.location(), "this Helm chart was not rendered");
                    self.omissions.push(omit(index, notice.with_help(help)));
                    let values =
                        entry.text("valuesFile").map(|file| paths::canonical(&self.directory.join(&*file)));
                    self.files.extend(values.filter(|file| file.is_file()).map(|file| (file, Role::Other)));
                }
            }
            "patchesstrategicmerge" => self.add_files(field, Role::Patch),
            _ => self.read_file_field(field, Role::Other),
        }
    }

    fn read_file_field(&mut self, field: Node<'_>, role: Role) {
        match &*field.key().unwrap_or_default().to_lowercase() {
            "patches" => self.add_files(field, Role::Patch),
            key if FILE_FIELDS.contains(&key) => self.add_files(field, role),
            _ => {}
        }
    }

    fn add_files(&mut self, node: Node<'_>, role: Role) {
        if node.is_list() {
            node.children().for_each(|item| self.add_files(item, role));
        } else if node.is_map() {
            let role =
                if role == Role::Patch && node.get("target").is_some() { Role::TargetedPatch } else { role };
            node.children().for_each(|field| self.read_file_field(field, role));
        } else if !node.as_str().is_some_and(|text| is_inline(&text)) {
            let remote = self.add(node, role);
            self.obstacles.extend(remote);
        }
    }

    /// Records the path in `entry`. If it is remote and that is not allowed, returns the notice to give.
    fn add(&mut self, entry: Node<'_>, role: Role) -> Option<Notice> {
        let text = entry.as_str().filter(|text| !text.is_empty())?;
        // A generator's file may be given as `key=path`.
        let keyed = text.split_once('=').filter(|(key, _)| role == Role::Other && !key.contains('/'));
        let target = keyed.map_or(&*text, |(_, path)| path);
        let path = paths::canonical(&self.directory.join(target));
        if is_url(target) || is_repository(target) && !path.is_file() {
            // The address is not repeated, as it can hold a token.
            let notice =
                Notice::new(Code::NotRendered, entry.location(), "this is remote, and was not fetched");
            return (!self.allow_remote)
                .then(|| notice.with_help("pass --allow-remote to let kustomize fetch it"));
        } else if path.is_dir() {
            self.directories.push((path, role));
        } else if path.is_file() {
            self.files.push((path, role));
        } else {
            self.obstacles.push(Notice::new(
                Code::RenderFailed,
                entry.location(),
                "there is no such file or directory",
            ));
        }
        None
    }

    /// Records a generator, transformer or validator. If it cannot be run, returns the notice to give.
    fn add_plugin(&mut self, entry: Node<'_>) -> Option<Notice> {
        let text = entry.as_str()?;
        let path = self.directory.join(&*text);
        let source = if is_inline(&text) {
            manifest::Source::from_text(paths::name(&self.file), text)
        } else if path.is_file() && !is_url(&text) {
            self.files.push((paths::canonical(&path), Role::Other));
            paths::open(&path)
        } else {
            return self.add(entry, Role::Plugins);
        };
        let configurations = source.and_then(|source| manifest::documents(&source)).unwrap_or_default();
        if configurations
            .iter()
            .all(|own| own.root().text("apiVersion").is_some_and(|version| version == "builtin"))
        {
            self.read_plugins(&configurations);
            return None;
        }
        // Its files, such as encrypted Secrets, are its own business and no loose manifests.
        let named = configurations.iter().filter_map(|own| own.root().get("files")).flat_map(Node::children);
        let named = named.filter_map(Node::as_str).map(|file| paths::canonical(&self.directory.join(&*file)));
        self.files.extend(named.filter(|file| file.is_file()).map(|file| (file, Role::Other)));
        let notice = Notice::new(Code::NotRendered, entry.location(), "this plugin was not run");
        Some(notice.with_help("render it yourself, and pipe the result to `prereq check -`"))
    }

    fn read_plugins(&mut self, configurations: &[Document]) {
        let mut pending: Vec<Node<'_>> = configurations.iter().map(Document::root).collect();
        while let Some(configuration) = pending.pop() {
            // kustomize unwraps lists.
            pending.extend(configuration.get("items").into_iter().flat_map(Node::children));
            configuration.children().for_each(|field| self.read_file_field(field, Role::Other));
        }
    }
}

/// Some fields take YAML in place of a path.
fn is_inline(text: &str) -> bool {
    !is_url(text) && (text.contains('\n') || text.starts_with('{'))
}

fn is_url(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic() || c == ':'))
}

/// The forms without a scheme that kustomize hands to git.
fn is_repository(text: &str) -> bool {
    let text = text.to_lowercase();
    let is_user = |user: &str| user.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ["git::", "github.com/", "github.com:"].iter().any(|prefix| text.starts_with(prefix))
        || text.split_once('@').is_some_and(|(user, _)| is_user(user))
}
