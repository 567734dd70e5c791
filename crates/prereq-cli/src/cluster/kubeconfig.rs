//! Finds the kubeconfig in kubectl's order. Unlike kubectl, it never falls back on localhost.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

pub(super) async fn load(named: Option<&Path>, context: Option<String>) -> anyhow::Result<Config> {
    let candidates = named.map_or_else(usual_files, |file| vec![file.into()]);
    let files: Vec<_> = candidates.iter().filter(|file| named.is_some() || file.exists()).collect();
    if files.is_empty() {
        if context.is_none() && env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            return Config::incluster().context("there is no kubeconfig, and no usable service account");
        }
        let places: Vec<_> = candidates.iter().map(|file| format!(" at {}", file.display())).collect();
        bail!(
            "there is no kubeconfig{}; set KUBECONFIG or pass --kubeconfig, or read manifests with -f",
            places.join(" or")
        );
    }
    let merged = files.into_iter().try_fold(Kubeconfig::default(), |merged, file| {
        Kubeconfig::read_from(file)
            .and_then(|next| merged.merge(next))
            .map_err(|error| unreadable(file, error))
    })?;
    let known: Vec<_> = merged.contexts.iter().map(|named| named.name.as_str()).collect();
    let known = if known.is_empty() { "it has none".into() } else { format!("it has {}", known.join(", ")) };
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(merged, &options).await.map_err(|error| match error {
        KubeconfigError::CurrentContextNotSet => anyhow!("the kubeconfig has no current context; {known}"),
        KubeconfigError::LoadContext(name) => anyhow!("the kubeconfig has no context {name}; {known}"),
        other => anyhow!("the kubeconfig cannot be used: {other}"),
    })
}

fn usual_files() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).filter(|file| !file.as_os_str().is_empty()).collect(),
        None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    }
}

fn unreadable(file: &Path, error: KubeconfigError) -> anyhow::Error {
    let file = file.display();
    match error {
        KubeconfigError::ReadConfig(error, _) => anyhow!("cannot read the kubeconfig {file}: {error}"),
        // The parser's message quotes the file, credentials included.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|place| format!(":{}", place.line())).unwrap_or_default();
            anyhow!("{file}{line}: this is not a valid kubeconfig")
        }
        other => anyhow!("cannot use the kubeconfig {file}: {other}"),
    }
}
