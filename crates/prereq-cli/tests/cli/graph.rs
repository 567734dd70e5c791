//! `prereq graph`.

use serde_json::json;

use crate::{
    support::Outcome,
    why::{deployment, in_repository, mounting, object, piped},
};

fn shop(args: &[&str]) -> Outcome {
    in_repository(&[&["graph", "-f", "examples/shop"], args].concat())
}

#[test]
fn a_tree_goes_through_selectors_and_providers_to_what_is_missing() {
    let expected = "\
Service shop/web
└─ selects Deployment web
   ├─ ConfigMap settings
   └─ Secret web-tls: to be made
      └─ made by Certificate web
         └─ Issuer letsencrypt: missing
";
    assert_eq!(shop(&["svc/web"]).exits(0).stdout, expected);
}

#[test]
fn the_reverse_shows_what_breaks_even_for_a_missing_target() {
    shop(&["secret/db-creds", "--reverse"])
        .says("StatefulSet db")
        .says("CronJob report")
        .says("(see above)")
        .never_says("orders");
    shop(&["secret/db-cerds", "--reverse"]).exits(0).says("Deployment orders").says("Ingress shop");
    shop(&["ns/shop", "--reverse"]).says("ConfigMap shop/settings");
    shop(&["secret/none", "--reverse"]).exits(2).says("not found");
}

#[test]
fn json_edges_point_from_the_dependant_and_carry_faults() {
    let graph = shop(&["-o", "json"]).exits(0).json();
    let edge = graph["edges"].as_array().unwrap().iter().find(|edge| edge["faults"].is_array()).unwrap();
    let label =
        |end: &str| graph["nodes"][usize::try_from(edge[end].as_u64().unwrap()).unwrap()]["label"].clone();
    assert_eq!([label("from"), label("to")], ["Ingress shop/shop", "Service shop/orders"]);
    assert_eq!(edge["faults"][0]["code"], "missing-port");
}

#[test]
fn names_stay_inside_their_labels() {
    let objects = [deployment("web", &mounting("a\\\"]; x -> y\n<b>&lt;`\u{1b}[2J"))];
    let draw = |format| piped("graph", &["-o", format], &objects);
    draw("dot").says(r#"[label="Secret\ndefault/a\\\"]; x -> y\\n<b>&amp;lt;`\\u{1b}[2J\nmissing""#);
    draw("mermaid").says("default/a#92;#34;#93;#59; x -#62; y#92;n#60;b#62;#38;lt#59;#96;");
    for format in ["tree", "json", "dot", "mermaid"] {
        draw(format).exits(0).never_says("\u{1b}").never_says("\n<b>");
    }
}

#[test]
fn a_long_chain_takes_linear_space() {
    let link = |number: usize| {
        let next = format!("/namespaces/default/ConfigMap/c{}", number + 1);
        object(
            "v1",
            "ConfigMap",
            &format!("c{number}"),
            json!({"metadata": {"annotations": {"config.kubernetes.io/depends-on": next}}}),
        )
    };
    let tree = piped("graph", &["cm/c0"], &(0..10_000).map(link).collect::<Vec<_>>());
    assert!(tree.says("[depth 10000] ConfigMap c10000: missing").stdout.len() < 150 * 10_000);
}
