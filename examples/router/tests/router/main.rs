//! The router operator against a real API server, as a binary, and over random histories.

mod binary;
mod credentials;
mod file;
mod fixture;
mod histories;
mod holding;
mod objects;
mod recovery;
mod topology;
mod why;
