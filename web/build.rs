//! Builds the page with npm, and lists its files for `src/page/files.rs`. Where that fails, the list is empty, and
//! `drover web` serves only the API. With `DROVER_REQUIRE_PAGE` set, the build fails instead.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const PACKAGE_FILES: [&str; 2] = ["package.json", "package-lock.json"];

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    for input in PACKAGE_FILES.iter().chain(&["build.mjs", "public", "src", "worker"]) {
        println!("cargo::rerun-if-changed=page/{input}");
    }
    println!("cargo::rerun-if-env-changed=DROVER_REQUIRE_PAGE");
    let files = match build_page(&out) {
        Ok(files) => files,
        Err(cause) if env::var_os("DROVER_REQUIRE_PAGE").is_some() => return Err(cause),
        Err(cause) => {
            println!("cargo::warning=drover is built without its page, which needs npm and Node 20 or later");
            cause.to_string().lines().for_each(|line| println!("cargo::warning={line}"));
            // A file that is missing has cargo try again with each build, by when npm may be there.
            println!("cargo::rerun-if-changed={}", out.join("missing").display());
            Vec::new()
        }
    };
    let entry = |path: &PathBuf| format!("({:?}, include_bytes!({path:?})),", path.file_name().unwrap_or_default());
    fs::write(out.join("files.rs"), format!("&[{}]", files.iter().map(entry).collect::<String>()))
}

/// The packages go into cargo's folder, since a build must not write to its source.
fn build_page(out: &Path) -> io::Result<Vec<PathBuf>> {
    let source = env::current_dir()?.join("page");
    let installed = out.join("installed-lock.json");
    if fs::read(&installed).ok() != Some(fs::read(source.join("package-lock.json"))?) {
        for name in PACKAGE_FILES {
            fs::copy(source.join(name), out.join(name))?;
        }
        run("npm", &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"], out)?;
        fs::copy(source.join("package-lock.json"), installed)?;
    }
    fs::copy(source.join("build.mjs"), out.join("build.mjs"))?;
    run("node", &["build.mjs", &source.to_string_lossy()], out)?;
    let mut files = Vec::new();
    for folder in [source.join("public"), out.join("bundle")] {
        for entry in fs::read_dir(folder)? {
            files.push(entry?.path());
        }
    }
    files.sort();
    Ok(files)
}

fn run(program: &str, args: &[&str], dir: &Path) -> io::Result<()> {
    let output = Command::new(program).args(args).current_dir(dir).output();
    let output = output.map_err(|cause| io::Error::other(format!("can't run {program}: {cause}")))?;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr))))
}
