//! Lists the files in `rules/`, so that a new API group needs no Rust.

use std::{env, error::Error, fmt::Write, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut names = Vec::new();
    for entry in fs::read_dir("rules")? {
        names.extend(
            entry?.file_name().to_str().and_then(|name| name.strip_suffix(".yaml")).map(str::to_owned),
        );
    }
    names.sort();
    let mut table = String::new();
    for name in names {
        writeln!(
            table,
            r#"({name:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/rules/{name}.yaml"))),"#
        )?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("rules.rs"), format!("&[\n{table}]"))?)
}
