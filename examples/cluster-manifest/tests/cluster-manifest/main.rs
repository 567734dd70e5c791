//! The cluster-manifest operator against a real API server and a stub of Rancher, and as a binary.

mod binary;
mod ca;
mod client;
mod fixture;
mod inputs;
mod outages;
mod registration;
mod stub;
mod why;
