//! How long the catalog takes, on one core: `cargo bench -p prereq-core`.

use std::{hint::black_box, time::Instant};

use prereq_core::{
    Catalog, Files, GroupKind, Query, Selector, Target,
    catalog::Forecast,
    manifest::{self, Source},
};

/// Each application is four objects.
const APPLICATIONS: usize = 25_000;

const APPLICATION: &str = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, uid: NAME, generation: 1, labels: {app: NAME, tier: web}}
spec:
  replicas: 2
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME, tier: web}}
    spec:
      serviceAccountName: default
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      containers:
        - name: app
          image: images.example/shop/app:1.2.3
          ports: [{name: http, containerPort: 8080}]
          env:
            - {name: MODE, value: production}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: NAME, key: password}}}
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}}
          readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 5}
          volumeMounts: [{name: config, mountPath: /etc/app}]
      volumes: [{name: config, configMap: {name: NAME}}]
status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2}
---
{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {selector: {app: NAME, tier: web}, ports: [{port: 80, targetPort: http}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: NAME}, stringData: {password: example}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME}, data: {app.conf: CONFIG}}
";

fn timed<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = black_box(work());
    println!("{what}: {:.1} ms", start.elapsed().as_secs_f64() * 1e3);
    result
}

fn main() -> Result<(), manifest::Error> {
    let application = APPLICATION.replace("CONFIG", &"x".repeat(1000));
    let yaml: String =
        (0..APPLICATIONS).map(|index| application.replace("NAME", &format!("app-{index}"))).collect();
    let manifests = manifest::load(&Source::from_text("generated", yaml)?).into_manifests()?;

    let deployment = manifests[0].object().clone();
    timed("first use, on a Deployment", || Catalog::default().references(&deployment));
    timed("reading every rule file", || Catalog::default().kinds());

    let catalog = Catalog::builtin();
    let files = Files::new(manifests, "default", |kind| catalog.scope(kind));
    let objects: Vec<_> = files.objects().map(AsRef::as_ref).collect();
    println!("{} objects, {APPLICATIONS} selectors over as many workloads in one namespace", objects.len());
    let references: Vec<_> =
        timed("references", || objects.iter().map(|object| catalog.references(object)).collect());
    let forecast = timed("forecast", || Forecast::new(catalog, &files, objects.iter().copied()));
    let unmet =
        timed("judging", || references.iter().flatten().flat_map(|one| one.need.judge(&forecast)).count());
    assert_eq!(unmet, 0);
    let mut broad = references[1][1].need.clone();
    let selector = Selector::labels([("tier", "web")]);
    broad.target = Target::Set(Query { selector, ..Query::new(GroupKind::POD, Some("default")) });
    let unmet = timed("as many selectors that each match every workload", || {
        (0..APPLICATIONS).flat_map(|_| broad.judge(&forecast)).count()
    });
    assert_eq!(unmet, 0);
    timed("readiness", || objects.iter().map(|object| catalog.assess(object)).collect::<Vec<_>>());
    Ok(())
}
