//! The catalog and readiness, seen from outside the crate.

mod corpus;
mod health;
mod needs;
mod rules;
mod support;
