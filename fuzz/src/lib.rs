//! The properties that the targets check. The parsers of `prereq-cli` are compiled from their files, since the whole
//! crate would bring in the Kubernetes client, which takes many times longer to instrument than all the rest.

#![expect(dead_code, reason = "only the parsing in those files is used")]

extern crate self as prereq_cli;

#[path = "../../crates/prereq-cli/src/commands/check/baseline/file.rs"]
mod baseline;
#[path = "../../crates/prereq-cli/src/input"]
mod input {
    mod config;
    mod external;
    mod paths;

    pub use self::{config::Config, external::External};
}
#[path = "../../crates/prereq-cli/tests/cli/parsers/properties.rs"]
mod properties;
#[path = "../../crates/prereq-cli/src/report/identity.rs"]
mod report;

use prereq_core::text as terminal;

use self::baseline::Baseline;
pub use self::properties::*;
