//! Finding the programs. Installers are scripts and archives come from loopback: nothing is downloaded.

use crate::script;
use prereq_testkit::{Archive, Result, Sources};
use std::{
    fmt::Write as _,
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    process::Command,
    thread,
};

/// What conda would do, given `create --prefix PREFIX`, and a line in `calls` beside the script.
const INSTALL: &str = r#"echo "$*" >>"$(dirname "$0")/calls"
mkdir -p "$3/bin" && cd "$3/bin" && touch etcd kube-apiserver kube-controller-manager"#;

fn sources(root: &Path) -> Sources {
    Sources { assets: None, cache: root.join("cache"), installers: Vec::new(), archive: None }
}

fn cache_entries(sources: &Sources) -> Vec<String> {
    let names = fs::read_dir(&sources.cache).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).filter(|name| name != "lock").collect()
}

/// Serves an archive in envtest's layout, once.
fn serve_archive(root: &Path) -> Archive {
    let folder = root.join("controller-tools/envtest");
    fs::create_dir_all(&folder).unwrap();
    for name in ["etcd", "kube-apiserver", "kubectl"] {
        script(&folder.join(name), &format!("echo {name}"));
    }
    let bytes = Command::new("tar")
        .args(["-czf", "-", "controller-tools"])
        .current_dir(root)
        .output()
        .unwrap()
        .stdout;
    let mut sha512 = String::new();
    for byte in ring::digest::digest(&ring::digest::SHA512, &bytes).as_ref() {
        write!(sha512, "{byte:02x}").unwrap();
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/envtest.tar.gz", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", bytes.len()).unwrap();
        stream.write_all(&bytes).unwrap();
    });
    Archive { url, sha512 }
}

#[test]
fn assets_come_first_and_must_be_right() -> Result {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    script(&root.join("conda"), INSTALL);
    let mut sources = Sources { installers: vec![root.join("conda")], ..sources(root) };
    sources.find()?;

    sources.assets = Some(root.to_owned());
    let error = sources.find().unwrap_err().to_string();
    assert!(error.contains(&format!("KUBEBUILDER_ASSETS is {}", root.display())), "{error}");

    script(&root.join("etcd"), "");
    script(&root.join("kube-apiserver"), "");
    let found = sources.find()?;
    assert_eq!((found.etcd, found.controller_manager, found.kubectl), (root.join("etcd"), None, None));
    Ok(())
}

#[test]
fn concurrent_finders_install_once_with_the_first_installer_that_works() -> Result {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    script(&root.join("broken"), r#"mkdir -p "$3/bin"; touch "$3/bin/etcd" "$3/bin/kube-apiserver"; exit 1"#);
    script(&root.join("conda"), INSTALL);
    let installers = ["absent", "broken", "conda"].map(|name| root.join(name)).into();
    let sources = Sources { installers, archive: Some(serve_archive(root)), ..sources(root) };

    // Each finder opens the lock file for itself, so threads contend just as processes do.
    let found = thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| sources.find())).map(|finder| finder.join().unwrap())
    });
    for binaries in found {
        assert!(binaries?.controller_manager.unwrap().is_file());
    }
    let calls = fs::read_to_string(root.join("calls")).unwrap();
    assert_eq!(calls.lines().count(), 1);
    assert!(calls.contains("--override-channels --channel conda-forge"), "{calls}");
    assert_eq!(cache_entries(&sources).len(), 1);

    fs::remove_file(sources.find()?.etcd).unwrap();
    assert!(sources.find()?.etcd.is_file());
    Ok(())
}

#[test]
fn a_verified_archive_is_unpacked_and_cached() -> Result {
    let root = tempfile::tempdir().unwrap();
    let sources = Sources { archive: Some(serve_archive(root.path())), ..sources(root.path()) };
    let found = sources.find()?;
    assert_eq!(Command::new(&found.api_server).output().unwrap().stdout, b"kube-apiserver\n");
    assert!(found.kubectl.is_some() && found.controller_manager.is_none());
    assert_eq!(sources.find()?, found);
    Ok(())
}

#[test]
fn an_archive_with_another_checksum_is_refused_and_the_error_says_what_to_do() {
    let root = tempfile::tempdir().unwrap();
    let served = serve_archive(root.path());
    let archive = Archive { sha512: "0".repeat(128), ..served.clone() };
    let sources = Sources {
        installers: vec![root.path().join("mamba")],
        archive: Some(archive),
        ..sources(root.path())
    };
    let error = sources.find().unwrap_err().to_string();
    for part in
        [&format!("has SHA-512 {}, not 000", served.sha512), "conda-forge: mamba", "Set KUBEBUILDER_ASSETS"]
    {
        assert!(error.contains(part), "{error}");
    }
    assert_eq!(cache_entries(&sources), [""; 0]);
}
