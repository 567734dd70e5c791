//! The library through its public interface: over a plan, and against a real API server.

mod absences;
mod admission;
mod deletion;
mod election;
mod kinds;
mod manual;
mod plans;
mod probes;
mod property;
mod rig;
mod tasks;
mod tracker;
mod waking;
mod widget;
mod writing;
