use serde_json::{Value, json};

use super::{certificate, chain, deployment, in_repository, mounting, object, piped};
use crate::support::{Scratch, corpus, run};

fn why(args: &[&str], objects: &[Value]) -> crate::support::Outcome {
    piped("why", args, objects)
}

/// A workload that waits for the workloads named.
fn waiting(name: &str, others: &[String]) -> Value {
    let list: Vec<_> =
        others.iter().map(|other| format!("apps/namespaces/default/Deployment/{other}")).collect();
    let annotations = json!({"config.kubernetes.io/depends-on": list.join(",")});
    object("apps/v1", "Deployment", name, json!({"metadata": {"annotations": annotations}}))
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let readme = include_str!("../../../../../README.md");
    assert!(readme.contains("cargo run --release -- why -f examples/shop"));
    let block = readme.split_once("<!-- why-shop -->").unwrap().1.split("```").nth(1).unwrap();
    assert_eq!(
        in_repository(&["why", "-f", "examples/shop"]).exits(0).stdout,
        block.split_once('\n').unwrap().1
    );
}

#[test]
fn a_cause_continues_at_the_provider_however_the_object_is_named() {
    for name in [
        &["deploy/web"][..],
        &["deploy", "web"],
        &["deployments.v1.apps/web"],
        &["Deployment/web", "-n", "shop"],
    ] {
        let answer =
            in_repository(&[&["why", "-f", "examples/shop", "-o", "json"], name].concat()).exits(0).json();
        let web = &answer["objects"][0];
        assert_eq!((&web["state"], &web["held"]), (&json!("not-applied"), &json!(true)));
        assert_eq!(
            chain(web),
            ["not-found Secret/web-tls", "not-ready Certificate/web", "not-found Issuer/letsencrypt"]
        );
    }
}

#[test]
fn what_will_come_holds_nothing_and_is_still_listed() {
    let issuer = object("cert-manager.io/v1", "Issuer", "ca", json!({"spec": {"selfSigned": {}}}));
    let objects = [deployment("web", &mounting("tls")), certificate("web", "tls", "ca"), issuer];
    why(&[], &objects).exits(0).says("Nothing is held (3 objects).");
    let answer = why(&["-o", "json"], &objects).json();
    let held: Vec<_> = answer["objects"].as_array().unwrap().iter().map(|one| one["held"].clone()).collect();
    assert_eq!(held, [false, false, false]);
}

#[test]
fn an_external_is_not_missed_and_a_pull_secret_holds_nothing() {
    let mut pod = mounting("vault");
    pod["imagePullSecrets"] = json!([{"name": "registry"}]);
    let objects = [deployment("web", &pod)];
    why(&["--external", "Secret/vault"], &objects)
        .says("1 lesser cause affects 1 object.")
        .never_says("vault");
    assert_eq!(
        why(&["--external", "Secret/vault", "-o", "json"], &objects).json()["objects"][0]["held"],
        false
    );
}

#[test]
fn a_cycle_is_named_and_stops_at_the_repeated_object() {
    let issuer =
        object("cert-manager.io/v1", "Issuer", "ca", json!({"spec": {"ca": {"secretName": "root"}}}));
    let objects = [certificate("root", "root", "ca"), issuer];
    why(&[], &objects).says("a cycle: Certificate default/root -> Issuer default/ca -> Secret default/root -> Certificate default/root");
    let answer = why(&["cert/root", "-o", "json"], &objects).json();
    assert_eq!(
        chain(&answer["objects"][0]),
        ["not-ready Issuer/ca", "not-found Secret/root", "not-ready Certificate/root"]
    );
    why(&[], &[waiting("self", &["self".into()])]).says("a cycle");
}

#[test]
fn an_object_is_opened_at_its_shallowest_place() {
    let objects = [
        waiting("top", &["middle".into(), "shared".into()]),
        waiting("middle", &["shared".into()]),
        deployment("shared", &mounting("gone")),
    ];
    let answer = why(&["deploy/top", "-o", "json"], &objects).json();
    let causes = &answer["objects"][0]["causes"];
    assert_eq!(chain(&causes[0]), ["not-ready Deployment/shared"]);
    assert_eq!(chain(&causes[1]), ["not-found Secret/gone"]);
}

#[test]
fn its_advice_and_its_cycles_are_those_of_check() {
    let reader = |key| {
        let env = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": key}}});
        deployment(key, &json!({"containers": [{"name": "main", "env": [env]}]}))
    };
    let provider = |name: &str, mounted| {
        let mut provider = deployment(name, &mounting(mounted));
        provider["metadata"]["annotations"] = json!({"prereq/provides": format!("Secret/{name}")});
        provider
    };
    let objects = [
        object("v1", "Secret", "db", json!({"stringData": {"password": "x"}})),
        object("v1", "Service", "web", json!({"spec": {"selector": {"app": "tokne"}}})),
        reader("pasword"),
        reader("token"),
        provider("a", "b"),
        provider("b", "a"),
        waiting("c", &["d".into()]),
        waiting("d", &["c".into()]),
    ];
    for verb in ["check", "why"] {
        (piped(verb, &[], &objects).says("did you mean `password`?").says("its keys: password"))
            .says("did you mean `app=token`?")
            .says("Deployment default/c -> Deployment default/d -> Deployment default/c")
            .never_says("-> Secret");
    }
}

#[test]
fn a_deep_lattice_gives_a_bounded_answer_that_reaches_the_root() {
    let level = |depth: usize| [format!("a{depth}"), format!("b{depth}")];
    let pairs = (0..5000).flat_map(|depth| level(depth).map(|name| waiting(&name, &level(depth + 1))));
    let objects: Vec<_> = pairs.chain(level(5000).map(|name| deployment(&name, &mounting("gone")))).collect();
    why(&[], &objects).exits(0).says("1 root cause holds 10002 objects.").says("and 9990 more");
    let top = why(&["deploy/a0"], &objects);
    assert!(top.says("further down, Secret gone: not found").stdout.lines().count() < 100);
}

#[test]
fn many_objects_above_many_causes_give_an_answer_of_linear_size() {
    let names = |stem: &str| (0..500).map(|number| format!("{stem}{number}")).collect::<Vec<_>>();
    let mut objects: Vec<_> = names("user").iter().map(|name| waiting(name, &["hub".into()])).collect();
    objects.push(waiting("hub", &names("gone")));
    let outcome = why(&["-v"], &objects);
    assert!(outcome.says("500 root causes hold 501 objects.").stdout.lines().count() < 40 * 500);
}

#[test]
fn each_overlay_gets_its_own_answer() {
    let web = deployment("web", &mounting("tls")).to_string();
    let scratch = Scratch::with(&[
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("base/web.yaml", &web),
        (
            "dev/kustomization.yaml",
            "namespace: dev\nresources: [../base]\nsecretGenerator: [{name: tls, literals: [a=b]}]",
        ),
        ("prod/kustomization.yaml", "namespace: prod\nresources: [../base]"),
    ]);
    scratch
        .run(&["why", "-f", "."])
        .exits(0)
        .says("In prod:")
        .says("Secret prod/tls: not found")
        .never_says("Secret dev/");
}

#[test]
fn names_cannot_act_on_the_terminal() {
    let objects = [deployment("web\n::error::x", &mounting("a\u{1b}]0;b\u{7}"))];
    for args in [&[][..], &["deploy"], &["deploy/web\n::error::x"]] {
        why(args, &objects).says(r"a\u{1b}]0;b").never_says("\u{1b}").never_says("\n::");
    }
}

#[test]
fn what_cannot_be_answered_exits_2_and_says_why() {
    let shop = |args: &[&str]| in_repository(&[&["why", "-f", "examples/shop"], args].concat());
    shop(&["deploy/wbe"]).exits(2).says("did you mean `web`?");
    shop(&["deplyo"]).exits(2).says("did you mean deploy?");
    shop(&["deploy/web", "orders"]).exits(2).says("TYPE/NAME");
    shop(&["-l", "app=none"]).exits(2).says("no objects are selected");
    run(&["why", "-f", "-"], "apiVersion: v1\nkind: [").exits(2).says("<stdin>:");
    run(&["why", "-f", "-"], "").exits(2).says("no Kubernetes objects");
}

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn working_installs_are_not_called_held() {
    for set in [
        "argo-cd",
        "flux-example",
        "ingress-nginx",
        "kube-prometheus",
        "metallb",
        "online-boutique",
        "tekton",
    ] {
        let path = corpus(&format!("manifests/{set}"));
        let answer =
            run(&["why", "-n", "argocd", "-o", "json", "-f", path.to_str().unwrap()], "").exits(0).json();
        let held: Vec<_> =
            answer["objects"].as_array().unwrap().iter().filter(|one| one["held"] == true).collect();
        assert_eq!(held, Vec::<&Value>::new(), "{set}");
    }
}
