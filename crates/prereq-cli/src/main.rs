//! The `prereq` command.

// Parsing makes many small allocations on every core at once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    prereq_cli::run().into()
}
