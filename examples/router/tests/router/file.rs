//! The router's file, read as the router would and with none of the operator's code.

use serde_json::Value;

pub const CONFIG_MAP: &str = "skupper-router";
pub const KEY: &str = "skrouterd.json";

/// Each entity's type and attributes.
#[derive(Clone, Debug, PartialEq)]
pub struct File(pub Vec<(String, Value)>);

impl File {
    pub fn of(config_map: &Value) -> Self {
        let text = config_map["data"][KEY].as_str().expect("the ConfigMap holds the file");
        Self(serde_json::from_str(text).expect("the file is a list of pairs"))
    }

    /// The entities in order, each as its type and whatever tells it from others of that type.
    pub fn names(&self) -> Vec<String> {
        let name = |(sort, attributes): &(String, Value)| {
            let words = match sort.as_str() {
                "autoLink" => &["connection", "externalAddress", "address"][..],
                _ => &["name"],
            };
            let words = words.iter().filter_map(|word| attributes[word].as_str());
            [sort.as_str()].into_iter().chain(words).collect::<Vec<_>>().join(" ")
        };
        self.0.iter().map(name).collect()
    }

    /// The attributes of the entity with one of these [`names`](Self::names), or null.
    pub fn get(&self, name: &str) -> &Value {
        self.names().iter().position(|other| other == name).map_or(&Value::Null, |index| &self.0[index].1)
    }

    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_null()
    }

    /// References to entities that are not there, and profiles that nothing uses.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for (name, (sort, attributes)) in self.names().iter().zip(&self.0) {
            for profile in ["sslProfile", "proxyProfile"] {
                if attributes[profile].as_str().is_some_and(|used| !self.has(&format!("{profile} {used}"))) {
                    faults.push(format!("{name} lacks its {profile}"));
                }
                if sort == profile && self.0.iter().all(|(_, user)| user[profile] != attributes["name"]) {
                    faults.push(format!("{name} is not used"));
                }
            }
            if let Some(connection) = attributes["connection"].as_str() {
                if !self.has(&format!("listener {connection}"))
                    && !self.has(&format!("connector {connection}"))
                {
                    faults.push(format!("{name} lacks its connection"));
                }
                if !self.has("network") {
                    faults.push(format!("{name} lacks the network"));
                }
            }
        }
        faults
    }
}

#[test]
fn the_check_of_a_file_finds_each_sort_of_fault() {
    let entities = serde_json::json!([
        ["sslProfile", {"name": "spare"}],
        ["connector", {"name": "east", "sslProfile": "tls", "proxyProfile": "proxy"}],
        ["autoLink", {"connection": "north", "address": "db"}],
    ]);
    assert_eq!(
        File(serde_json::from_value(entities).unwrap()).faults(),
        [
            "sslProfile spare is not used",
            "connector east lacks its sslProfile",
            "connector east lacks its proxyProfile",
            "autoLink north db lacks its connection",
            "autoLink north db lacks the network",
        ]
    );
}
