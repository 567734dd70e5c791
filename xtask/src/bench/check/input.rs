//! Manifests of many small applications, as people write them.

use std::fmt::Write;

use bench_harness::Rng;

/// A Deployment, a Service, an Ingress, a ConfigMap, a Secret and a ServiceAccount.
pub const OBJECTS_PER_APPLICATION: usize = 6;
/// The Deployment's account, ConfigMap and Secret, the Service's Pods, and the Ingress's Service.
pub const TARGETS_PER_APPLICATION: usize = 5;

const WORDS: [&str; 8] = ["orders", "billing", "search", "catalog", "mailer", "gateway", "ledger", "reports"];

/// One Namespace, and applications in it until `is_enough` says so of their number and bytes. If `is_broken`, every
/// reference has a slip in it. A single namespace is the hard case for indexes and suggestions.
pub fn generate(mut rng: Rng, is_broken: bool, is_enough: impl Fn(usize, usize) -> bool) -> (String, usize) {
    let mut text = String::from("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n");
    let mut applications = 0;
    while !is_enough(applications, text.len()) {
        let name = format!("{}-{applications}", WORDS[rng.usize(..WORDS.len())]);
        let written = if is_broken { format!("x{name}") } else { name.clone() };
        application(&mut text, &name, &written, rng.u128(..));
        applications += 1;
    }
    (text, applications)
}

fn application(text: &mut String, name: &str, written: &str, token: u128) {
    let head = |api_version: &str, kind: &str| {
        format!(
            "---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n  namespace: shop\n  labels:\n    \
             app.kubernetes.io/name: {name}\n    app.kubernetes.io/part-of: shop\n"
        )
    };
    let (deployment, ingress) = (head("apps/v1", "Deployment"), head("networking.k8s.io/v1", "Ingress"));
    let [service, config_map, secret, account] =
        ["Service", "ConfigMap", "Secret", "ServiceAccount"].map(|kind| head("v1", kind));
    write!(
        text,
        "{deployment}spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: {name}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {name}
        app.kubernetes.io/part-of: shop
    spec:
      serviceAccountName: {written}
      containers:
        - name: server
          image: example.com/shop/{name}:1.4.2
          args: [--listen, \":8080\", --config, /etc/shop/config.yaml]
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: LOG_LEVEL
              value: info
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {written}
                  key: password
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 256Mi
          volumeMounts:
            - name: config
              mountPath: /etc/shop
      volumes:
        - name: config
          configMap:
            name: {written}
{service}spec:
  selector:
    app.kubernetes.io/name: {written}
  ports:
    - name: http
      port: 80
      targetPort: http
{ingress}spec:
  rules:
    - host: {name}.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {written}
                port:
                  number: 80
{config_map}data:
  config.yaml: |
    service: {name}
    database:
      host: postgres.shop.svc
      pool: 20
    timeouts:
      read: 5s
      write: 10s
{secret}stringData:
  username: {name}
  password: p{token:032x}
{account}"
    )
    .expect("a string takes any text");
}
