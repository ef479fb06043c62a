#[allow(dead_code, unused_imports)]
mod reach;

fn main() -> std::process::ExitCode {
    drover_sidecar::main(&std::env::args_os().skip(2).collect::<Vec<_>>())
}
