//! Reaching the cluster through a proxy on loopback.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::mpsc::{Receiver, Sender, channel},
    thread,
};

use prereq_testkit::ControlPlane;
use serde_json::Value;

use crate::support::{Outcome, Scratch, prereq};

/// A name that only the proxy knows.
const BEHIND: &str = "cluster.invalid:6443";

/// Speaks `CONNECT` and SOCKS5, and leads to the test server whatever it is asked for.
struct Proxy {
    address: SocketAddr,
    greetings: Receiver<String>,
}

impl Proxy {
    fn start() -> Self {
        let server = ControlPlane::shared().config().cluster_url.authority().unwrap().to_string();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (heard, greetings)) = (listener.local_addr().unwrap(), channel());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, heard) = (server.clone(), heard.clone());
                thread::spawn(move || relay(client, &server, &heard));
            }
        });
        Self { address, greetings }
    }

    /// What clients have asked for since the last call.
    fn heard(&self) -> String {
        self.greetings.try_iter().collect()
    }
}

fn relay(mut client: TcpStream, server: &str, heard: &Sender<String>) -> io::Result<()> {
    let (greeting, answer): (_, &[u8]) = match take(&client, 1)?[..] {
        [5] => (socks_greeting(&client)?, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
        [first] => (http_greeting(&client, first)?, b"HTTP/1.1 200 OK\r\n\r\n"),
        _ => unreachable!(),
    };
    heard.send(greeting).map_err(io::Error::other)?;
    client.write_all(answer)?;
    let server = TcpStream::connect(server)?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both))
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(&client, &server));
        pump(&server, &client)
    })
}

fn take(mut client: &TcpStream, count: u8) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count.into()];
    client.read_exact(&mut bytes).map(|()| bytes)
}

fn http_greeting(client: &TcpStream, first: u8) -> io::Result<String> {
    let mut head = vec![first];
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(take(client, 1)?);
    }
    Ok(String::from_utf8_lossy(&head).into())
}

/// Insists on a password and a host name.
fn socks_greeting(mut client: &TcpStream) -> io::Result<String> {
    let word =
        move || Ok::<_, io::Error>(String::from_utf8_lossy(&take(client, take(client, 1)?[0])?).into_owned());
    let _methods = word()?;
    client.write_all(&[5, 2])?;
    let (_version, user, password) = (take(client, 1)?, word()?, word()?);
    client.write_all(&[1, 0])?;
    let (_command, host, _port) = (take(client, 4)?, word()?, take(client, 2)?);
    Ok(format!("SOCKS {user}:{password} {host}"))
}

/// Asks about a Namespace, with these fields in the kubeconfig's cluster and these variables.
fn ask(fields: &[(&str, &str)], variables: &[(&str, &str)]) -> Outcome {
    let mut view = ControlPlane::shared().kubectl().unwrap();
    let raw = view.args(["config", "view", "--raw", "--flatten", "-o", "json"]).output().unwrap().stdout;
    let mut config: Value = serde_json::from_slice(&raw).unwrap();
    for (name, value) in fields.iter().chain(&[("tls-server-name", "127.0.0.1")]) {
        config["clusters"][0]["cluster"][name] = (*value).into();
    }
    let scratch = Scratch::with(&[("config", &config.to_string())]);
    let mut command = prereq();
    command.env("KUBECONFIG", scratch.path("config")).envs(variables.iter().copied());
    Outcome::of(command.args(["why", "namespace/default"]), "")
}

#[test]
fn the_proxy_of_a_kubeconfig_is_always_used_with_its_password() {
    let proxy = Proxy::start();
    let url = |scheme| format!("{scheme}://me:p%40ss@{}", proxy.address);
    ask(&[("proxy-url", &url("http"))], &[("NO_PROXY", "*")]).exits(0).says("Namespace default");
    let heard = proxy.heard();
    assert!(heard.starts_with("CONNECT 127.0.0.1:") && heard.contains("Basic bWU6cEBzcw=="), "{heard}");

    ask(&[("server", &format!("https://{BEHIND}")), ("proxy-url", &url("socks5"))], &[]).exits(0);
    assert!(proxy.heard().contains("SOCKS me:p@ss cluster.invalid"));

    ask(&[("proxy-url", &url("ftp"))], &[]).exits(2).says("http, https or socks5").never_says("p%40ss");
}

#[test]
fn the_proxy_of_the_environment_is_used_except_for_loopback() {
    let proxy = Proxy::start();
    let address = proxy.address.to_string();
    let variables = [("HTTPS_PROXY", &*address), ("NO_PROXY", ".svc,")];
    ask(&[], &variables).exits(0);
    assert_eq!(proxy.heard(), "");
    ask(&[("server", &format!("https://{BEHIND}"))], &variables).exits(0).says("Namespace default");
    assert!(proxy.heard().starts_with(&format!("CONNECT {BEHIND} ")));
}
