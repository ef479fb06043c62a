use std::process::ExitCode;

fn main() -> ExitCode {
    // `drover` needs the word `sidecar` first. Taking it here too lets both be started alike.
    let mut args = std::env::args_os().skip(1).peekable();
    args.next_if(|first| first == "sidecar");
    drover_sidecar::main(&args.collect::<Vec<_>>())
}
