//! The app-gate operator and its webhook against a real API server, and as a binary.

mod admission;
mod binary;
mod fixture;
mod holding;
mod lifecycle;
mod objects;
mod values;
