mod corpus;
mod flux;
mod kustomize;
mod plain;

use std::{fs, io, path::PathBuf};

use prereq_cli::input::{self, Config, Input, Kustomize, Options, Set};
use prereq_core::{GroupKind, Id, Scope, manifest::Manifest};

/// A scratch repository.
struct Repository(tempfile::TempDir);

impl Repository {
    fn with(files: &[(&str, &str)]) -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        for (name, text) in [(".git/HEAD", "")].iter().chain(files) {
            fs::create_dir_all(repository.path(name).parent().unwrap()).unwrap();
            fs::write(repository.path(name), text).unwrap();
        }
        repository
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn options(&self) -> Options {
        Options { config: Config::find(&self.path("")).unwrap(), ..options(self.path("")) }
    }

    fn read(&self) -> Input {
        read(&self.options())
    }

    /// `text` with the repository's paths made relative.
    fn relative(&self, text: &impl ToString) -> String {
        text.to_string().replace(self.path("").to_str().unwrap(), "")
    }

    /// `Severity code file:line` of each notice.
    fn notices(&self, input: &Input) -> Vec<String> {
        let brief = |n: &input::Notice| {
            format!("{:?} {} {}:{}", n.severity, n.code.as_str(), n.location.file(), n.location.line())
        };
        input.notices.iter().map(|notice| self.relative(&brief(notice))).collect()
    }

    /// `name: object, object` of each set.
    fn sets(&self, input: &Input) -> Vec<String> {
        let describe = |set: &Set| {
            let mut ids: Vec<String> =
                set.files.definitions().iter().map(|own| own.id().to_string()).collect();
            ids.sort();
            format!("{}: {}", set.name.as_deref().unwrap_or_default(), ids.join(", "))
        };
        input.sets.iter().map(|set| self.relative(&describe(set))).collect()
    }
}

fn options(path: PathBuf) -> Options {
    let kubectl =
        prereq_testkit::Binaries::find().unwrap().kubectl.expect("the test binaries include no kubectl");
    Options { paths: vec![path], kustomize: Some(Kustomize::Kubectl(kubectl)), ..Options::default() }
}

fn read(options: &Options) -> Input {
    input::read(options, io::empty(), |kind| (kind.kind() == "Namespace").then_some(Scope::Cluster))
}

fn object(kind: &str, name: &str) -> String {
    format!("apiVersion: v1\nkind: {kind}\nmetadata:\n  name: {name}\n")
}

fn id(kind: &str, namespace: &str, name: &str) -> Id {
    Id::new(GroupKind::new("", kind), Some(namespace), name)
}

fn first<'a>(set: &'a Set, kind: &str) -> &'a Manifest {
    set.files.manifests().find(|manifest| manifest.id().kind().kind() == kind).unwrap()
}
