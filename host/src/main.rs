#[allow(dead_code, unused_imports)]
mod reach;

fn main() -> std::process::ExitCode {
    if let Some(code) = reach::askpass::run_if_asked() {
        return code;
    }
    drover_sidecar::main(&std::env::args_os().skip(2).collect::<Vec<_>>())
}
