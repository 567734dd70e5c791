//! What Contour concludes of the HTTPProxies in one namespace. `cargo xtask contour` holds this against the real one.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// The type and reason of each error, by the name of the proxy.
pub type Verdicts = BTreeMap<String, Vec<(&'static str, &'static str)>>;

const ORPHANED: (&str, &str) = ("Orphaned", "Orphaned");
const UNRESOLVED: &str = "ServiceUnresolvedReference";

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn find<'a>(objects: &'a [Value], wanted: &Value) -> Option<&'a Value> {
    objects.iter().find(|object| name(object) == wanted)
}

pub fn status(generation: &Value, errors: &[(&str, &str)]) -> Value {
    let error = |(sort, reason): &(&str, &str)| json!({"type": sort, "status": "True", "reason": reason, "message": "its own words"});
    let (summary, is_valid, reason) = match errors {
        [] => ("valid", "True", "Valid"),
        [ORPHANED] => ("orphaned", "False", "ErrorPresent"),
        _ => ("invalid", "False", "ErrorPresent"),
    };
    let errors: Vec<Value> = errors.iter().map(error).collect();
    let condition = json!({"type": "Valid", "status": is_valid, "reason": reason, "observedGeneration": generation, "errors": errors});
    json!({"currentStatus": summary, "conditions": [condition]})
}

pub struct World<'a> {
    pub proxies: &'a [Value],
    pub services: &'a [Value],
    pub secrets: &'a [Value],
}

impl World<'_> {
    pub fn verdicts(&self) -> Verdicts {
        let mut verdicts: Verdicts =
            self.proxies.iter().map(|proxy| (name(proxy).into(), vec![ORPHANED])).collect();
        for root in self.proxies.iter().filter(|proxy| proxy["spec"]["virtualhost"].is_object()) {
            match self.obstacle(root) {
                Some(error) => drop(verdicts.insert(name(root).into(), vec![error])),
                None => self.follow(root, &mut vec![name(root)], &mut verdicts),
            }
        }
        verdicts
    }

    /// The error at which Contour stops, before it looks at includes and routes.
    fn obstacle(&self, root: &Value) -> Option<(&'static str, &'static str)> {
        let (host, tcp) = (&root["spec"]["virtualhost"], &root["spec"]["tcpproxy"]);
        let (tls, secret) = (&host["tls"], &host["tls"]["secretName"]);
        // The base64 of "-----BEGIN", as far as it is certain.
        let is_pem = |secret: &Value| {
            secret["data"]["tls.crt"].as_str().is_some_and(|it| it.starts_with("LS0tLS1CRUdJ"))
        };
        if self.proxies.iter().filter(|other| other["spec"]["virtualhost"]["fqdn"] == host["fqdn"]).count()
            > 1
        {
            Some(("VirtualHostError", "DuplicateVhost"))
        } else if tls.is_object() && secret.is_string() == (tls["passthrough"] == true) {
            Some(("TLSError", "TLSConfigNotValid"))
        } else if secret.is_string() && !find(self.secrets, secret).is_some_and(is_pem) {
            Some(("TLSError", "SecretNotValid"))
        } else if tcp.is_object() && !tls.is_object() {
            Some(("TCPProxyError", "TLSMustBeConfigured"))
        } else {
            list(&tcp["services"]).any(|one| !self.resolves(one)).then_some(("TCPProxyError", UNRESOLVED))
        }
    }

    fn resolves(&self, reference: &Value) -> bool {
        let fits = |port: &Value| port["port"] == reference["port"] && port["protocol"] == "TCP";
        find(self.services, &reference["name"])
            .is_some_and(|service| list(&service["spec"]["ports"]).any(fits))
    }

    fn follow<'p>(&'p self, proxy: &'p Value, path: &mut Vec<&'p str>, verdicts: &mut Verdicts) {
        let mut errors = Vec::new();
        for include in list(&proxy["spec"]["includes"]) {
            match find(self.proxies, &include["name"]) {
                None => errors.push(("IncludeError", "IncludeNotFound")),
                Some(child) if child["spec"]["virtualhost"].is_object() => {
                    errors.push(("IncludeError", "RootIncludesRoot"));
                }
                Some(child) if path.contains(&name(child)) => {
                    errors.push(("IncludeError", "IncludeCreatesCycle"));
                }
                Some(child) => {
                    path.push(name(child));
                    self.follow(child, path, verdicts);
                    path.pop();
                }
            }
        }
        for route in list(&proxy["spec"]["routes"]) {
            if list(&route["services"]).next().is_none() {
                errors.push(("RouteError", "RouteActionCountNotValid"));
                break;
            }
            errors.extend(
                list(&route["services"])
                    .filter(|one| !self.resolves(one))
                    .map(|_| ("ServiceError", UNRESOLVED)),
            );
        }
        verdicts.insert(name(proxy).into(), errors);
    }
}
