//! Users with limited rights.

use super::{Call, Cluster, Kind, manifests::to_value, objects::service_account, text};
use crate::{
    Error, Result,
    connect::{self, KubeconfigFile},
    random,
};
use http::Method;
use kube::{Client, Config};
use serde::Serialize;
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::Path};

const RBAC: &str = "rbac.authorization.k8s.io";
/// A group that no server serves, so a rule about it grants nothing.
const MARKER_GROUP: &str = "marker.prereq-testkit.invalid";
const TOKEN_SECONDS: u64 = 7 * 24 * 60 * 60;

/// An RBAC rule. Anything else that serializes as one, such as `PolicyRule` or JSON, works as well.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    api_groups: [String; 1],
    resources: Vec<String>,
    verbs: Vec<String>,
    resource_names: Vec<String>,
}

impl Rule {
    /// Allows `verbs` on `resources` of a group. The core group is `""`, and `"*"` stands for all.
    pub fn new(group: &str, resources: &[&str], verbs: &[&str]) -> Self {
        let (resources, verbs) = (owned(resources), owned(verbs));
        Self { api_groups: [group.to_owned()], resources, verbs, resource_names: Vec::new() }
    }

    /// Allows get, list and watch.
    pub fn read(group: &str, resources: &[&str]) -> Self {
        Self::new(group, resources, &["get", "list", "watch"])
    }

    /// Limits the rule to objects with these names.
    #[must_use]
    pub fn names(self, names: &[&str]) -> Self {
        Self { resource_names: owned(names), ..self }
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// Where rules hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope<'a> {
    /// Everywhere, through a ClusterRole.
    Cluster,
    /// In one namespace, through a Role.
    Namespace(&'a str),
}

/// A ServiceAccount with only the rights given to it, from [`Cluster::identity`].
///
/// A change of rights is in force when its call returns. As on any cluster, a watch that is already open
/// outlives the right to start it; a [`FaultProxy`](crate::FaultProxy) can cut it.
#[derive(Debug)]
pub struct Identity {
    name: String,
    admin: Cluster,
    own: Cluster,
    kubeconfig: KubeconfigFile,
    /// Rules by namespace, where the empty one is the whole cluster.
    rules: BTreeMap<String, Vec<Value>>,
}

impl Cluster {
    /// Creates an identity that `rules` allow in `scope`, and that can otherwise only use discovery.
    pub async fn identity(&self, scope: Scope<'_>, rules: &[impl Serialize + Sync]) -> Result<Identity> {
        let name = random::name("identity");
        self.apply("default", service_account(&name)).await?;
        let path = self.object_path(Kind::SERVICE_ACCOUNT, "default", &name).await? + "/token";
        let request = json!({ "spec": { "expirationSeconds": TOKEN_SECONDS } });
        let issued = self.call(Call::json(Method::POST, path, &request)).await?;
        let token = text(&issued, "/status/token");

        let mut config = connect::with_token(Config::clone(&self.config), token);
        if let Scope::Namespace(namespace) = scope {
            namespace.clone_into(&mut config.default_namespace);
        }
        let kubeconfig = KubeconfigFile::new(&config, token)?;
        let own = Self::connect(config)?.with_timeout(self.timeout);
        let mut identity = Identity { name, admin: self.clone(), own, kubeconfig, rules: BTreeMap::new() };
        identity.set_rules(scope, rules).await?;
        Ok(identity)
    }
}

impl Identity {
    /// Its configuration.
    pub fn config(&self) -> Config {
        Config::clone(&self.own.config)
    }

    /// A client that acts as it and never retries a request.
    pub fn client(&self) -> Client {
        self.own.client()
    }

    /// Test helpers that act as it.
    pub fn cluster(&self) -> &Cluster {
        &self.own
    }

    /// Its kubeconfig, which is removed when the identity is dropped.
    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    /// The name by which the API server knows it.
    pub fn username(&self) -> String {
        format!("system:serviceaccount:default:{}", self.name)
    }

    /// Replaces its rules in `scope`. Those of other scopes stay.
    pub async fn set_rules(&mut self, scope: Scope<'_>, rules: &[impl Serialize + Sync]) -> Result {
        let namespace = match scope {
            Scope::Cluster => "",
            Scope::Namespace("") => return Err(Error::Invalid("the scope's namespace is empty".to_owned())),
            Scope::Namespace(namespace) => namespace,
        };
        let rules = rules.iter().map(to_value).collect::<Result<Vec<Value>>>()?;
        self.enforce(namespace, &rules).await?;
        self.rules.insert(namespace.to_owned(), rules);
        Ok(())
    }

    /// Takes away its rules in every scope, until [`restore`](Self::restore).
    pub async fn revoke(&self) -> Result {
        for namespace in self.rules.keys() {
            self.enforce(namespace, &[]).await?;
        }
        Ok(())
    }

    /// Gives back the rules last set in each scope.
    pub async fn restore(&self) -> Result {
        for (namespace, rules) in &self.rules {
            self.enforce(namespace, rules).await?;
        }
        Ok(())
    }

    /// The authorizer reads roles from a cache. Each revision of ours carries a rule of its own: once that
    /// rule allows, the rest of the revision is in force too, whether it adds rights or removes them.
    async fn enforce(&self, namespace: &str, rules: &[Value]) -> Result {
        let marker = random::name("revision");
        let rules = [rules, &[to_value(&Rule::new(MARKER_GROUP, &[&marker], &["get"]))?]].concat();
        let kind = if namespace.is_empty() { "ClusterRole" } else { "Role" };
        let (api_version, metadata) = (format!("{RBAC}/v1"), json!({ "name": self.name }));
        let role = json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules });
        let binding = json!({
            "apiVersion": api_version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": { "apiGroup": RBAC, "kind": kind, "name": self.name },
            "subjects": [{ "kind": "ServiceAccount", "namespace": "default", "name": self.name }],
        });
        self.admin.apply(namespace, [role, binding]).await?;

        let access =
            json!({ "namespace": namespace, "group": MARKER_GROUP, "resource": marker, "verb": "get" });
        let review = json!({ "spec": { "resourceAttributes": access } });
        let in_force = || async {
            let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
            let answer = self.own.call(Call::json(Method::POST, path, &review)).await?;
            let allowed = answer["status"]["allowed"] == true;
            allowed.then_some(()).ok_or_else(|| Error::Invalid("the previous rules".to_owned()))
        };
        self.own.poll("RBAC rules to come into force", in_force).await
    }
}
