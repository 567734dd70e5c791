//! The TLS policy operator against a real API server, where the tests play cert-manager, and as a binary.

mod binary;
mod certificates;
mod fixture;
mod issuers;
mod objects;
mod recovery;
mod targets;
mod why;
