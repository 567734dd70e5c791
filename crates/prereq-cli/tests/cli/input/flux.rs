use super::{Repository, first, id, object, options, read};

fn flux(name: &str, spec: &str) -> String {
    let head = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization";
    format!("{head}\nmetadata: {{name: {name}, namespace: flux-system}}\nspec: {{{spec}}}\n")
}

#[test]
fn a_path_is_followed_with_its_namespace_patches_and_variables() {
    let spec = "path: ./apps/web, targetNamespace: shop, components: [../../extra], \
        patches: [{target: {kind: Pod}, patch: '- {op: add, path: /spec/hostname, value: patched}'}], \
        postBuild: {substitute: {APP: web}, substituteFrom: [{kind: ConfigMap, name: vars}, {kind: Secret, name: vars}]}";
    let vars = |kind, data| format!("{}  namespace: flux-system\n{data}\n", object(kind, "vars"));
    let repository = Repository::with(&[
        ("cluster/kustomization.yaml", &flux("web", spec)),
        ("cluster/config.yaml", &vars("ConfigMap", "data: {APP: other, PRIORITY: '7'}")),
        ("cluster/secret.yaml", &vars("Secret", "stringData: {USER: canary}")),
        ("apps/web/values.yaml", "not: a manifest"),
        (
            "apps/web/pod.yaml",
            &(object("Pod", "${APP}") + "spec:\n  priority: ${PRIORITY}\n  serviceAccountName: ${USER}\n"),
        ),
        ("apps/web/more/kustomization.yaml", "resources: [a.yaml]"),
        ("apps/web/more/a.yaml", &object("Service", "${TIER:=front}")),
        (
            "extra/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]",
        ),
        (
            "extra/a.yaml",
            &(object("ServiceAccount", "${APP}")
                + "  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}"),
        ),
    ]);
    for input in [repository.read(), read(&options(repository.path("cluster")))] {
        let expected = ": ConfigMap flux-system/vars, Kustomization flux-system/web, Pod shop/web, Secret flux-system/vars, \
            Service shop/front, ServiceAccount shop/${APP}";
        assert_eq!(repository.notices(&input), [""; 0]);
        assert_eq!(repository.sets(&input), [expected]);
        let pod = first(&input.sets[0], "Pod");
        assert_eq!(
            pod.value()["spec"],
            serde_json::json!({"hostname": "patched", "priority": 7, "serviceAccountName": "${USER}"})
        );
        assert_eq!(pod.value()["metadata"].get("annotations"), None);
        assert_eq!(repository.relative(&pod.locate("spec.serviceAccountName")), "apps/web/pod.yaml:7:23");
    }
}

#[test]
fn a_path_of_another_repository_is_a_note() {
    let repository = Repository::with(&[
        ("a.yaml", &flux("a", "path: ./elsewhere")),
        ("b.yaml", &flux("b", "path: ./, sourceRef: {kind: GitRepository, name: upstream}")),
        ("c.yaml", &flux("c", "path: ..")),
    ]);
    let input = repository.read();
    assert_eq!(
        repository.notices(&input),
        ["a", "b", "c"].map(|name| format!("Note not-followed {name}.yaml:4"))
    );
    assert_eq!(input.objects(), 3);
}

#[test]
fn each_cluster_is_a_set_whether_or_not_it_deploys_itself() {
    for is_bootstrapped in [false, true] {
        let mut files = vec![
            ("apps/base/kustomization.yaml".to_owned(), "resources: [web.yaml]".to_owned()),
            ("apps/base/web.yaml".into(), object("Pod", "web")),
            ("clusters/dev/token.yaml".into(), object("Secret", "token")),
        ];
        for name in ["dev", "prod"] {
            files.push((format!("apps/{name}/kustomization.yaml"), "resources: [../base]".into()));
            files.push((format!("clusters/{name}/apps.yaml"), flux("apps", &format!("path: ./apps/{name}"))));
            if is_bootstrapped {
                files.push((
                    format!("clusters/{name}/flux-system/kustomization.yaml"),
                    "resources: [sync.yaml]".into(),
                ));
                files.push((
                    format!("clusters/{name}/flux-system/sync.yaml"),
                    flux("flux-system", &format!("path: ./clusters/{name}")),
                ));
            }
        }
        let repository =
            Repository::with(&files.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>());
        let input = repository.read();
        let (folder, own) = if is_bootstrapped {
            ("/flux-system", " Kustomization flux-system/flux-system,")
        } else {
            ("", "")
        };
        let expected = [
            format!(
                "clusters/dev{folder}: Kustomization flux-system/apps,{own} Pod default/web, Secret default/token"
            ),
            format!("clusters/prod{folder}: Kustomization flux-system/apps,{own} Pod default/web"),
        ];
        assert_eq!(repository.sets(&input), expected);
        assert!(input.sets[1].manifest(&id("Secret", "default", "token")).is_none());
    }
}
