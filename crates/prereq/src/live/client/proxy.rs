//! Chooses the proxy that kubectl would. kube's own choice differs: it proxies loopback, lets `NO_PROXY` override
//! the kubeconfig, refuses a `NO_PROXY` that ends in a comma, and ignores the variables in a Pod.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use kube::Config;
use tower::BoxError;

/// The proxy for the cluster of `config`, if any. `variable` reads the environment.
pub(super) fn choose(
    config: &Config,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>, BoxError> {
    let setting = |name: &str| {
        [name.to_uppercase(), name.to_owned()]
            .iter()
            .filter_map(|name| variable(name))
            .find(|it| !it.is_empty())
    };
    let cluster = &config.cluster_url;
    let is_plain = cluster.scheme_str() == Some("http");
    // kube copies `HTTPS_PROXY` into a configuration that names no proxy, so that value counts as the variable's.
    let copied = setting("https_proxy").and_then(|url| url.parse::<Uri>().ok());
    let (url, exempt) = match config.proxy_url.as_ref().filter(|url| copied.as_ref() != Some(url)) {
        Some(named) => (named.to_string(), String::new()),
        None if is_loopback(cluster) => return Ok(None),
        None => {
            let Some(url) = setting(if is_plain { "http_proxy" } else { "https_proxy" }) else {
                return Ok(None);
            };
            let port = cluster.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
            (url, exemptions(&setting("no_proxy").unwrap_or_default(), port))
        }
    };
    // The URL is not quoted, since it may hold a password.
    let refusal = "the proxy must be an http, https or socks5 URL";
    let matcher = Matcher::builder().all(url).no(exempt).build_strict().map_err(|_| refusal)?;
    match matcher.intercept(cluster) {
        Some(proxy) if matches!(proxy.uri().scheme_str(), Some("socks4" | "socks4a")) => Err(refusal.into()),
        proxy => Ok(proxy),
    }
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Rewrites the entries that only Go reads, `*.example.com` and `example.com:443`. One for another port matches nothing.
fn exemptions(list: &str, port: u16) -> String {
    let port = format!(":{port}");
    let entries = list.split(',').map(|entry| {
        let host = entry.trim().strip_suffix(&port).unwrap_or(entry.trim());
        host.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(host).trim_matches(['[', ']'])
    });
    entries.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The host of the proxy, with `variables` written as `A=b C=d`.
    fn chosen(cluster: &str, named: Option<&str>, variables: &str) -> Result<Option<String>, String> {
        let variable = |name: &str| {
            variables.split(' ').find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        let mut config = Config::new(cluster.parse().unwrap());
        config.proxy_url =
            named.map(str::to_owned).or(variable("HTTPS_PROXY")).map(|url| url.parse().unwrap());
        let proxy = choose(&config, variable).map_err(|error| error.to_string())?;
        Ok(proxy.map(|proxy| proxy.uri().host().unwrap().to_owned()))
    }

    #[test]
    fn the_variables_are_read_as_kubectl_reads_them() {
        for (cluster, variables, expected) in [
            ("https://api.corp.test", "", None),
            ("https://api.corp.test", "HTTPS_PROXY=a:1 https_proxy=b:1", Some("a")),
            ("https://api.corp.test", "https_proxy=socks5://b:1", Some("b")),
            ("https://api.corp.test", "HTTP_PROXY=a:1 ALL_PROXY=b:1", None),
            ("http://api.corp.test", "HTTPS_PROXY=a:1 HTTP_PROXY=b:1", Some("b")),
            ("https://127.0.0.1:6443", "HTTPS_PROXY=a:1", None),
            ("https://[::1]", "HTTPS_PROXY=a:1", None),
            ("https://localhost", "HTTPS_PROXY=a:1", None),
            ("https://api.corp.test", "HTTPS_PROXY=a:1 NO_PROXY=other.test,", Some("a")),
            ("https://api.corp.test", "HTTPS_PROXY=a:1 no_proxy=,corp.test", None),
            ("https://api.corp.test", "HTTPS_PROXY=a:1 NO_PROXY=*.corp.test:443", None),
            ("https://api.corp.test", "HTTPS_PROXY=a:1 NO_PROXY=corp.test:8443", Some("a")),
            ("https://192.0.2.1", "HTTPS_PROXY=a:1 NO_PROXY=192.0.2.0/24", None),
            ("https://192.0.2.1", "HTTPS_PROXY=a:1 NO_PROXY=*", None),
        ] {
            assert_eq!(
                chosen(cluster, None, variables).unwrap().as_deref(),
                expected,
                "{cluster} {variables}"
            );
        }
    }

    #[test]
    fn the_kubeconfig_overrides_them_and_a_bad_url_is_not_quoted() {
        let named = |url| chosen("https://localhost", Some(url), "HTTPS_PROXY=a:1 NO_PROXY=*");
        assert_eq!(named("http://named:1"), Ok(Some("named".into())));
        for url in ["ftp://user:canary@named", "socks4://named"] {
            assert_eq!(named(url), Err("the proxy must be an http, https or socks5 URL".into()));
        }
    }
}
