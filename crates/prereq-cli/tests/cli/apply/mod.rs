//! `apply` and `wait`, against a real API server.

mod contour;
mod corpus;
mod faults;
mod gateway;
mod input;
mod kubectl;
mod order;
mod rig;
mod wait;
