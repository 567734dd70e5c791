//! Admission webhooks on loopback, registered in the real API server.

use super::{Call, Cluster, Kind, Manifests, objects::APPLY, text};
use crate::{Error, Result, random, scratch::Scratch};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Method, header::WARNING};
use serde_json::{Value, json};
use std::{net::SocketAddr, path::PathBuf};

/// What a webhook on loopback needs: a certificate, its key, and a secret token for its path.
pub struct WebhookSite {
    folder: Scratch,
    token: String,
    certificate: String,
    name: String,
}

impl WebhookSite {
    /// Writes the three files to a folder that is removed when this is dropped.
    pub fn new() -> Result<Self> {
        let (folder, token) = (Scratch::new()?, random::token());
        folder.write("token", &token)?;
        let mut site = Self { folder, token, certificate: String::new(), name: random::name("test") };
        site.rotate_certificate()?;
        Ok(site)
    }

    /// Replaces the certificate and its key. The API server trusts the new one from the next
    /// [`register`](Self::register).
    pub fn rotate_certificate(&mut self) -> Result {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])
            .map_err(|error| Error::Invalid(format!("cannot make a certificate: {error}")))?;
        self.certificate = made.cert.pem();
        self.folder.write("tls.key", &made.signing_key.serialize_pem())?;
        self.folder.write("tls.crt", &self.certificate).map(drop)
    }

    /// The file with the self-signed certificate for 127.0.0.1.
    pub fn certificate_file(&self) -> PathBuf {
        self.folder.join("tls.crt")
    }

    /// The file with its private key.
    pub fn key_file(&self) -> PathBuf {
        self.folder.join("tls.key")
    }

    /// The file with the token.
    pub fn token_file(&self) -> PathBuf {
        self.folder.join("token")
    }

    /// `/validate/<token>`.
    pub fn path(&self) -> String {
        format!("/validate/{}", self.token)
    }

    /// The `clientConfig` of a webhook that listens at `address`, which must be on loopback.
    pub fn client_config(&self, address: SocketAddr) -> Value {
        assert!(address.ip().is_loopback(), "{address} is not on loopback");
        let url = format!("https://{address}{}", self.path());
        json!({ "url": url, "caBundle": BASE64_STANDARD.encode(&self.certificate) })
    }

    /// Has the API server ask `address` about creates and updates of some resources of `group` in these
    /// namespaces, with `failurePolicy: Ignore`. It is in force when this returns, and replaces what this
    /// site registered before.
    pub async fn register(
        &self,
        cluster: &Cluster,
        address: SocketAddr,
        (group, resources): (&str, &[&str]),
        namespaces: &[&str],
    ) -> Result {
        let in_namespaces =
            json!({ "key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces });
        let rule = json!({
            "apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": ["CREATE", "UPDATE"],
        });
        let webhook = json!({
            "name": "webhook.prereq-testkit.invalid",
            "clientConfig": self.client_config(address),
            "rules": [rule],
            "namespaceSelector": { "matchExpressions": [in_namespaces] },
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        cluster.register_webhook(&self.name, webhook).await
    }
}

impl Cluster {
    /// Writes a ValidatingWebhookConfiguration with this one entry of `webhooks`, and waits until it is in force.
    pub async fn register_webhook(&self, name: &str, webhook: Value) -> Result {
        // A second entry, which can only fail, shows when the server has taken in the configuration.
        let marker = random::name("marker");
        let failing = json!({
            "name": format!("{marker}.prereq-testkit.invalid"),
            "clientConfig": { "service": { "namespace": "default", "name": marker } },
            "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"] }],
            "objectSelector": { "matchLabels": { &marker: "" } },
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": { "name": name },
            "webhooks": [webhook, failing],
        });
        self.apply("", configuration).await?;
        let probe = json!({ "metadata": { "name": marker, "labels": { &marker: "" } } });
        self.poll("the webhook to be in force", || async {
            let path = "/api/v1/namespaces/kube-system/configmaps?dryRun=All".to_owned();
            match self.send(&Call::json(Method::POST, path, &probe)).await {
                Err(error) if error.to_string().contains(&marker) => Ok(()),
                other => other.and(Err(Error::Invalid("the marker was admitted".to_owned()))),
            }
        })
        .await
    }

    /// Writes objects as [`apply`](Self::apply) does, and returns the warnings that a client would print.
    pub async fn apply_for_warnings(
        &self,
        namespace: &str,
        manifests: impl Manifests,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for object in manifests.objects()? {
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or(namespace);
            let path =
                self.object_path(Kind::of(&object), namespace, text(&object, "/metadata/name")).await?;
            let call = Call::patch(APPLY, format!("{path}?force=true&fieldManager=prereq-testkit"), &object);
            let response = self.client.send(call.request()?.map(Into::into)).await;
            let (head, body) = response.map_err(|error| call.failed(&error))?.into_parts();
            let body = body.collect_bytes().await.map_err(|error| call.failed(&error))?;
            if !head.status.is_success() {
                let status = serde_json::from_slice(&body).map_err(|error| call.failed(&error))?;
                return Err(call.refused(kube::Error::Api(status)));
            }
            // Each is `299 - "text"`, with the quoting of a JSON string.
            let texts = head
                .headers
                .get_all(WARNING)
                .iter()
                .filter_map(|value| value.as_bytes().strip_prefix(b"299 - "));
            warnings.extend(texts.filter_map(|text| serde_json::from_slice::<String>(text).ok()));
        }
        Ok(warnings)
    }
}
