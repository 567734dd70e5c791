//! The router's configuration: its entities, what they need of each other, and the file that holds them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, core::ObjectMeta};
use prereq::{Digest, Entry, Id};
use serde::{Deserialize, Serialize};

const LABEL: &str = "internal.skupper.io/router-config";
const FILE: &str = "skrouterd.json";
/// Holds [`Stable`]. It is kept apart from the file so that an edited file is restored exactly.
const STABLE_ANNOTATION: &str = "internal.skupper.io/stable-values";
const FIRST_PORT: u32 = 1024;

/// The types of entity, in the order of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Type {
    Router,
    Network,
    SslProfile,
    ProxyProfile,
    Connector,
    Listener,
    AutoLink,
    TcpConnector,
    TcpListener,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub Type, pub String);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", serde_json::json!(self.0).as_str().unwrap_or_default(), self.1)
    }
}

/// One entity. Attributes that depend on other entities or on the stored file are filled in by [`render`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Entity {
    Router {
        id: String,
        mode: &'static str,
    },
    Network {
        network_id: String,
    },
    SslProfile(SslProfile),
    ProxyProfile {
        name: String,
        host: String,
        port: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        username: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        password: Option<String>,
    },
    Connector {
        name: String,
        role: String,
        host: String,
        port: String,
        cost: i64,
        #[serde(skip_serializing_if = "Option::is_none")]
        ssl_profile: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        proxy_profile: Option<String>,
    },
    Listener {
        name: String,
        role: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        port: u16,
        ssl_profile: String,
        sasl_mechanisms: &'static str,
        authenticate_peer: bool,
    },
    AutoLink {
        #[serde(skip)]
        over: Type,
        connection: String,
        direction: &'static str,
        /// `None` is the link that carries the topology.
        #[serde(skip_serializing_if = "Option::is_none")]
        address: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        external_address: Option<String>,
    },
    TcpConnector {
        name: String,
        host: String,
        port: String,
        address: String,
        site_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        ssl_profile: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        verify_hostname: Option<bool>,
    },
    TcpListener {
        name: String,
        port: String,
        address: String,
        site_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        ssl_profile: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SslProfile {
    pub name: String,
    ca_cert_file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cert_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    private_key_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ordinal: Option<u64>,
    #[serde(skip)]
    secret: String,
    #[serde(skip)]
    digest: Digest,
}

impl SslProfile {
    pub fn new(name: String, secret: &str, digest: Digest, has_certificate: bool) -> Self {
        let file = |key| format!("/etc/skupper-router-certs/{name}/{key}");
        Self {
            ca_cert_file: file("ca.crt"),
            cert_file: has_certificate.then(|| file("tls.crt")),
            private_key_file: has_certificate.then(|| file("tls.key")),
            ordinal: None,
            secret: secret.to_owned(),
            digest,
            name,
        }
    }
}

impl Entry for Entity {
    type Key = Key;

    fn key(&self) -> Key {
        match self {
            Self::Router { .. } => Key(Type::Router, String::new()),
            Self::Network { .. } => Key(Type::Network, String::new()),
            Self::SslProfile(profile) => Key(Type::SslProfile, profile.name.clone()),
            Self::ProxyProfile { name, .. } => Key(Type::ProxyProfile, name.clone()),
            Self::Connector { name, .. } => Key(Type::Connector, name.clone()),
            Self::Listener { name, .. } => Key(Type::Listener, name.clone()),
            Self::AutoLink { connection, address, .. } => {
                Key(Type::AutoLink, format!("{connection} {}", address.as_deref().unwrap_or_default()))
            }
            Self::TcpConnector { name, .. } => Key(Type::TcpConnector, name.clone()),
            Self::TcpListener { name, .. } => Key(Type::TcpListener, name.clone()),
        }
    }

    fn needs(&self) -> Vec<Key> {
        let named = |sort, name: &Option<String>| name.clone().map(|name| Key(sort, name));
        match self {
            Self::Connector { ssl_profile, proxy_profile, .. } => named(Type::SslProfile, ssl_profile)
                .into_iter()
                .chain(named(Type::ProxyProfile, proxy_profile))
                .collect(),
            Self::Listener { ssl_profile, .. } => vec![Key(Type::SslProfile, ssl_profile.clone())],
            Self::TcpConnector { ssl_profile, .. } | Self::TcpListener { ssl_profile, .. } => {
                named(Type::SslProfile, ssl_profile).into_iter().collect()
            }
            Self::AutoLink { over, connection, .. } => {
                vec![Key(*over, connection.clone()), Key(Type::Network, String::new())]
            }
            _ => Vec::new(),
        }
    }

    fn is_support(&self) -> bool {
        matches!(self, Self::SslProfile(_) | Self::ProxyProfile { .. })
    }

    /// A shared profile has all three files if any of its users needs them.
    fn join(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::SslProfile(one), Self::SslProfile(two)) if one.secret == two.secret => {
                Some(if one.cert_file.is_some() { self } else { other }.clone())
            }
            _ => (self == other).then(|| self.clone()),
        }
    }

    fn explain_missing(&self, missing: &Key, site: &Id) -> String {
        match missing.0 {
            Type::Network => format!("Site {} has no network-id", site.name()),
            _ => format!("{missing} is not configured"),
        }
    }
}

/// The values that must not change from one revision to the next. Names are shortened to digests, so that
/// thousands fit in an annotation.
#[derive(Default, Deserialize, Serialize)]
struct Stable {
    /// The port of each tcpListener.
    ports: BTreeMap<String, u32>,
    /// The digest of each sslProfile's Secret, and how often that has changed.
    profiles: BTreeMap<String, (String, u64)>,
}

fn short(digest: Digest) -> String {
    digest.to_hex()[..12].to_owned()
}

/// Makes the ConfigMap from merged entities, which are in order and do not dangle.
pub fn render(mut entities: Vec<Entity>, stored: Option<&ConfigMap>) -> ConfigMap {
    let stored =
        stored.and_then(|stored| serde_json::from_str(stored.annotations().get(STABLE_ANNOTATION)?).ok());
    let (before, mut now): (Stable, _) = (stored.unwrap_or_default(), Stable::default());
    let label = |name: &str| short(Digest::of_bytes(name.as_bytes()));

    let mut taken = BTreeSet::new();
    for entity in &entities {
        match entity {
            Entity::TcpListener { name, .. } => taken.extend(before.ports.get(&label(name))),
            Entity::Listener { port, .. } => drop(taken.insert(u32::from(*port))),
            _ => {}
        }
    }
    let mut free_ports = (FIRST_PORT..).filter(|port| !taken.contains(port));
    let mut topology = None;
    for entity in &mut entities {
        match entity {
            Entity::Network { network_id } => topology = Some(format!("_xtopo/{network_id}")),
            Entity::AutoLink { address: None, external_address, .. } => {
                external_address.clone_from(&topology);
            }
            Entity::SslProfile(profile) => {
                let (label, digest) = (label(&profile.name), short(profile.digest));
                let ordinal = before
                    .profiles
                    .get(&label)
                    .map_or(0, |(old, ordinal)| ordinal + u64::from(*old != digest));
                profile.ordinal = (ordinal > 0).then_some(ordinal);
                now.profiles.insert(label, (digest, ordinal));
            }
            Entity::TcpListener { name, port, .. } => {
                let label = label(name);
                let number =
                    before.ports.get(&label).copied().or_else(|| free_ports.next()).unwrap_or_default();
                *port = number.to_string();
                now.ports.insert(label, number);
            }
            _ => {}
        }
    }

    let pairs: Vec<(Type, &Entity)> = entities.iter().map(|entity| (entity.key().0, entity)).collect();
    let one = |key: &str, value: String| Some(BTreeMap::from([(key.to_owned(), value)]));
    ConfigMap {
        metadata: ObjectMeta {
            labels: one(LABEL, String::new()),
            annotations: one(STABLE_ANNOTATION, compact(&now)),
            ..ObjectMeta::default()
        },
        data: one(FILE, compact(&pairs)),
        ..ConfigMap::default()
    }
}

fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are strings")
}
