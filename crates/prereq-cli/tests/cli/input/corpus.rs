use std::path::PathBuf;

use prereq_cli::input::Severity;

use super::{options, read};

#[test]
#[ignore = "needs PREREQ_CORPUS"]
fn real_installs_are_read_whole_and_without_complaint() {
    let corpus = crate::support::corpus("manifests");
    let installs = [
        ("argo-cd", 59),
        ("contour", 65),
        ("flux-example", 16),
        ("gateway-api", 23),
        ("home-cluster", 149),
        ("ingress-nginx", 19),
        ("istio-bookinfo", 36),
        ("keda-rabbitmq", 5),
        ("kube-prometheus", 131),
        ("longhorn", 51),
        ("metallb", 54),
        ("online-boutique", 40),
        ("tekton", 76),
    ];
    for (name, objects) in installs {
        let input = read(&options(corpus.join(name)));
        assert!(input.notices.iter().all(|notice| notice.severity == Severity::Note), "{:?}", input.notices);
        let [set] = &input.sets[..] else { panic!("{name} is {} sets", input.sets.len()) };
        assert_eq!(set.files.definitions().len(), objects, "{name}");
        for manifest in set.files.definitions() {
            assert!(PathBuf::from(manifest.location().file()).is_file(), "{manifest:?}");
        }
    }
}
