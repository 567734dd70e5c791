//! The contestant written on prereq. `bench/README.md` has the protocol that it speaks with the driver.

mod tables;
mod widgets;

use std::mem::{replace, take};

use anyhow::Result;
use clap::Parser;
use tokio::task::spawn_blocking;

#[derive(Clone, Copy, Parser)]
enum Workload {
    Widgets,
    Tables,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let workload = Workload::parse();
    let operator = match workload {
        Workload::Widgets => widgets::operator(),
        Workload::Tables => tables::operator(),
    };
    let config = kube::Config::from_kubeconfig(&kube::config::KubeConfigOptions::default()).await?;
    let running = operator.events(false).start(prereq::connect(config)?);

    let mut runs = 0;
    while spawn_blocking(|| std::io::stdin().read_line(&mut String::new())).await?? > 0 {
        let stats = running.wait_for(|stats| stats.is_settled).await;
        match workload {
            Workload::Widgets => println!("{}", stats.runs - replace(&mut runs, stats.runs)),
            Workload::Tables => {
                println!("{}", take(&mut *tables::EVALUATED.lock().expect("no holder panics")).len());
            }
        }
    }
    Ok(())
}
