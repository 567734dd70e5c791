//! envtest's archive of etcd, kube-apiserver and kubectl.

use crate::{Error, Result, random::hex, scratch::Scratch};
use ring::digest::{SHA512, digest};
use std::{
    env::consts::{ARCH, OS},
    fs,
    path::Path,
};

const RELEASES: &str = "https://github.com/kubernetes-sigs/controller-tools/releases/download";
const RELEASE: &str = "envtest-v1.34.1";

/// A gzipped tar file with the programs two folders deep, fetched with `curl`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Archive {
    /// Where it is. Change this to use a mirror.
    pub url: String,
    /// Its SHA-512, in hexadecimal. Nothing is unpacked unless it matches.
    pub sha512: String,
}

impl Archive {
    /// The archive that the controller-tools project publishes for this platform, if there is one.
    pub fn envtest() -> Option<Self> {
        // The sums are from envtest-releases.yaml in kubernetes-sigs/controller-tools.
        let (platform, sha512) = match (OS, ARCH) {
            ("macos", "x86_64") => (
                "darwin-amd64",
                "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651\
                 b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
            ),
            ("macos", "aarch64") => (
                "darwin-arm64",
                "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffc\
                 af759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
            ),
            ("linux", "x86_64") => (
                "linux-amd64",
                "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0\
                 f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
            ),
            ("linux", "aarch64") => (
                "linux-arm64",
                "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63\
                 d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
            ),
            _ => return None,
        };
        Some(Self { url: format!("{RELEASES}/{RELEASE}/{RELEASE}-{platform}.tar.gz"), sha512: sha512.into() })
    }

    /// Downloads into `staging`, verifies, and unpacks the programs into `entry/bin`.
    pub(super) fn unpack(&self, staging: &Scratch, entry: &Path) -> Result {
        let file = staging.join("archive.tar.gz");
        let download = staging.spawn("curl", |curl| {
            curl.args(["--fail", "--silent", "--show-error", "--location", "--connect-timeout", "30"])
                .args(["--speed-limit", "1000", "--speed-time", "60", "--url", &self.url, "--output"])
                .arg(&file)
        })?;
        download.finish()?;

        let found = hex(digest(&SHA512, &fs::read(&file).map_err(Error::io("read the download"))?).as_ref());
        if !found.eq_ignore_ascii_case(&self.sha512) {
            let expected = &self.sha512;
            return Err(Error::Invalid(format!("the download has SHA-512 {found}, not {expected}")));
        }

        let bin = entry.join("bin");
        fs::create_dir_all(&bin).map_err(Error::io(format!("create {}", bin.display())))?;
        staging
            .spawn("tar", |tar| tar.arg("-xzf").arg(&file).args(["--strip-components=2", "-C"]).arg(&bin))?
            .finish()
    }
}
