//! Which files are read, and what is refused before any write.

use prereq_testkit::Result;

use super::rig::{Rig, config_map, object};
use crate::support::{Scratch, run};

#[tokio::test]
async fn it_reads_the_files_that_kubectl_would() -> Result {
    let rig = Rig::admin().await?;
    let scratch = Scratch::with(&[
        ("d/.gitignore", "*.yml"),
        ("d/a.yaml", &config_map("a")),
        ("d/ignored.yml", &config_map("ignored")),
        ("d/notes.txt", &config_map("never")),
        ("d/below/b.yaml", &config_map("below")),
        ("k/kustomization.yaml", "namePrefix: k-\nresources: [a.yaml]"),
        ("k/a.yaml", &config_map("a")),
    ]);
    let apply =
        |flags: &str, path: &str| rig.run(&format!("apply {flags} {}", scratch.path(path).display()), "");
    apply("-f", "d").exits(0).says("2 created").says("ignored created");
    apply("-R -f", "d").exits(0).says("1 created, 2 unchanged");
    apply("-f", "k").exits(2).says("goes after -k");
    apply("-k", "k").exits(0).says("k-a created");
    let metadata = &rig.get(prereq_testkit::Kind::CONFIG_MAP, "k-a").await?["metadata"];
    assert!(metadata["annotations"].is_null(), "{metadata}");
    Ok(())
}

#[tokio::test]
async fn bad_input_is_refused_before_any_write() -> Result {
    let rig = Rig::admin().await?;
    for (bad, code, words) in [
        ("---\nvalues: 1\n".to_owned(), 2, "not a Kubernetes object"),
        ("---\n[".to_owned(), 2, "<stdin>:"),
        (object("v1", "Secret", "s", "sops: {mac: x}"), 2, "encrypted"),
        (object("v1", "ConfigMap", "good", "data: {other: x}"), 2, "defined in different ways"),
        (config_map("c, namespace: elsewhere"), 2, "that -n gives"),
        (config_map("x").replace("name:", "generateName:"), 2, "needs a name"),
        (config_map("'..'"), 1, "a name that no object can have"),
        (object("policy/v1beta1", "PodDisruptionBudget", "p", ""), 1, "not served in version v1beta1"),
        (object("nowhere.test/v1", "Widget", "w", ""), 1, "is not installed"),
    ] {
        rig.run("apply", &(config_map("good") + &bad)).exits(code).says(words);
    }
    rig.wrote_nothing();
    rig.run("apply", &config_map("twice").repeat(2)).exits(0).says("1 created");
    Ok(())
}

#[test]
fn usage_errors_name_the_cause() {
    run(&["apply"], "").exits(2).says("-f or -k");
    run(&["wait"], "").exits(2).says("TYPE/NAME");
    run(&["apply", "-f-"], "# nothing").exits(2).says("no Kubernetes objects");
    run(&["apply", "-f-", "--timeout", "5"], "").exits(2).says("with its unit");
    run(&["apply", "-f-"], &config_map("c")).exits(2).says("kubeconfig");
}
