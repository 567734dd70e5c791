//! Finding etcd and kube-apiserver.

mod archive;

pub use archive::Archive;

use crate::{Error, Result, scratch::Scratch};
use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

const CONDA_KUBERNETES: &str = "1.34.3";

/// The programs of a control plane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binaries {
    /// `etcd`.
    pub etcd: PathBuf,
    /// `kube-apiserver`.
    pub api_server: PathBuf,
    /// `kube-controller-manager`, which envtest's archive lacks. `None` runs without one.
    pub controller_manager: Option<PathBuf>,
    /// `kubectl`.
    pub kubectl: Option<PathBuf>,
}

impl Binaries {
    /// Finds them in the [default sources](Sources::from_env), installing them if need be.
    pub fn find() -> Result<Self> {
        Sources::from_env().find()
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        let file = |name: &str| std::path::absolute(folder.join(name)).ok().filter(|path| path.is_file());
        Some(Self {
            etcd: file("etcd")?,
            api_server: file("kube-apiserver")?,
            controller_manager: file("kube-controller-manager"),
            kubectl: file("kubectl"),
        })
    }
}

/// Where to look for [`Binaries`], in the order of the fields.
#[derive(Clone, Debug)]
pub struct Sources {
    /// A folder chosen by the user. If it lacks the programs, that is an error: nothing else is tried.
    pub assets: Option<PathBuf>,
    /// Where installed programs are kept. Any number of processes may share it.
    pub cache: PathBuf,
    /// Programs with conda's command line, to install from conda-forge with.
    pub installers: Vec<PathBuf>,
    /// An archive in envtest's layout.
    pub archive: Option<Archive>,
}

impl Sources {
    /// `KUBEBUILDER_ASSETS`; `prereq-testkit` in `XDG_CACHE_HOME` or `~/.cache`; micromamba, mamba and
    /// conda on `PATH`; envtest's archive for this platform.
    pub fn from_env() -> Self {
        let folder = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = folder("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        Self {
            assets: folder("KUBEBUILDER_ASSETS"),
            cache: caches.unwrap_or_else(|| PathBuf::from(".cache")).join("prereq-testkit"),
            installers: ["micromamba", "mamba", "conda"].map(PathBuf::from).into(),
            archive: Archive::envtest(),
        }
    }

    /// Tries each source in turn. The error says why each one failed, and what to do.
    pub fn find(&self) -> Result<Binaries> {
        if let Some(assets) = &self.assets {
            return Binaries::in_folder(assets).ok_or_else(|| Error::NoBinaries {
                attempts: vec![format!("KUBEBUILDER_ASSETS is {}, which lacks them", assets.display())],
            });
        }
        if let Some(binaries) = self.cached() {
            return Ok(binaries);
        }
        let mut attempts = vec!["KUBEBUILDER_ASSETS is not set".to_owned()];
        match self.lock() {
            // Whoever held the lock before us may have installed them.
            Ok(_lock) => self.cached().or_else(|| self.install(&mut attempts)),
            Err(error) => {
                attempts.push(error.to_string());
                None
            }
        }
        .ok_or(Error::NoBinaries { attempts })
    }

    fn conda_entry(&self) -> PathBuf {
        self.cache.join(format!("conda-{CONDA_KUBERNETES}"))
    }

    fn archive_entry(&self, archive: &Archive) -> PathBuf {
        let digest: String = archive.sha512.chars().filter(char::is_ascii_hexdigit).take(16).collect();
        self.cache.join(format!("envtest-{digest}"))
    }

    fn cached(&self) -> Option<Binaries> {
        let archive = self.archive.as_ref().map(|archive| self.archive_entry(archive));
        [self.conda_entry()].iter().chain(&archive).find_map(|entry| Binaries::in_folder(&entry.join("bin")))
    }

    fn lock(&self) -> Result<File> {
        let lock = || {
            fs::create_dir_all(&self.cache)?;
            let file = File::create(self.cache.join("lock"))?;
            file.lock().map(|()| file)
        };
        lock().map_err(Error::io(format!("lock the cache {}", self.cache.display())))
    }

    fn install(&self, attempts: &mut Vec<String>) -> Option<Binaries> {
        attempts.push(format!("the cache {} does not have them", self.cache.display()));
        // Not `eprintln!`, which the test harness would hold back until the long wait is over.
        let _ = writeln!(io::stderr(), "installing etcd and kube-apiserver in {}", self.cache.display());
        for installer in &self.installers {
            match self.fill(&self.conda_entry(), |staging, entry| conda_create(installer, staging, entry)) {
                Ok(()) => return self.cached(),
                Err(error) => attempts.push(format!("conda-forge: {error}")),
            }
        }
        let Some(archive) = &self.archive else {
            attempts.push("there is no envtest archive for this platform".to_owned());
            return None;
        };
        match self.fill(&self.archive_entry(archive), |staging, entry| archive.unpack(staging, entry)) {
            Ok(()) => return self.cached(),
            Err(error) => attempts.push(format!("envtest's archive: {error}")),
        }
        None
    }

    /// Builds an entry aside and renames it into place, so that nobody ever sees half of one.
    fn fill(&self, entry: &Path, build: impl FnOnce(&Scratch, &Path) -> Result) -> Result {
        let staging = Scratch::inside(&self.cache)?;
        let staged = staging.join("entry");
        build(&staging, &staged)?;
        if Binaries::in_folder(&staged.join("bin")).is_none() {
            return Err(Error::Invalid("what it installed lacks etcd or kube-apiserver".to_owned()));
        }
        // An entry that is there already has lost files; it goes away with the staging folder.
        let _ = fs::rename(entry, staging.join("damaged"));
        fs::rename(&staged, entry).map_err(Error::io(format!("create {}", entry.display())))
    }
}

fn conda_create(installer: &Path, staging: &Scratch, prefix: &Path) -> Result {
    let packages = ["server", "client"].map(|part| format!("kubernetes-{part}={CONDA_KUBERNETES}"));
    let process = staging.spawn(installer, |command| {
        command
            .args(["create", "--prefix"])
            .arg(prefix)
            .args(["--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "etcd"])
            .args(packages)
            // The prefix is about to be renamed, so it must not join the user's list of environments.
            .envs([("CONDA_REGISTER_ENVS", "false"), ("MAMBA_REGISTER_ENVS", "false")])
    })?;
    process.finish()
}
