//! Fetches a static sidecar from `DROVER_SIDECAR_URL`, and keeps it only if its hash is the listed one.

use std::fs;
use std::path::Path;

use drover_protocol::host::Progress;
use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use drover_system::{files, hash};

use super::Attempt;

pub const URL_VARIABLE: &str = "DROVER_SIDECAR_URL";
/// Whoever packages drover names here where this build's sidecars are served.
const DEFAULT_URL: Option<&str> = option_env!("DROVER_DEFAULT_SIDECAR_URL");

/// As `sha256sum` writes it.
const CHECKSUMS: &str = "drover-sidecars.sha256";
const MAX_DOWNLOAD_BYTES: usize = 64 << 20;

/// The user's address, else the build's. An empty one switches downloads off.
pub fn address(attempt: &Attempt) -> Option<&str> {
    attempt.env.get(URL_VARIABLE).map(String::as_str).or(DEFAULT_URL).filter(|url| !url.is_empty())
}

/// Saves `file` in `cache`. A list of checksums in `beside_host` takes precedence over the server's.
pub async fn fetch(base: &str, file: &str, beside_host: &Path, cache: &Path, attempt: &Attempt) -> Result<()> {
    let checksums = match fs::read(beside_host.join(CHECKSUMS)) {
        Ok(checksums) => checksums,
        Err(_) => get(base, CHECKSUMS, attempt).await?,
    };
    let listed = listed_hash(&String::from_utf8_lossy(&checksums), file);
    let listed = listed.ok_or_else(|| failed(file, &format!("{CHECKSUMS} has no line for it")))?;
    let binary = get(base, file, attempt).await?;
    let file = file.to_owned();
    let cache = cache.to_owned();
    let keep = move || {
        let found = hash::of_bytes(&binary);
        if found != listed {
            return Err(failed(&file, &format!("its hash is wrong\nlisted: {listed}\nfound:  {found}")));
        }
        save(&cache, &file, &binary).map_err(|cause| Error::io(format!("save {file} in {}", cache.display()), cause))
    };
    tokio::task::spawn_blocking(keep).await.map_err(|cause| Error::io("save a download", cause))?
}

fn listed_hash(checksums: &str, file: &str) -> Option<String> {
    checksums.trim_start_matches('\u{feff}').lines().find_map(|line| {
        let (hash, name) = line.trim().split_once(char::is_whitespace)?;
        (name.trim_start().trim_start_matches('*') == file).then(|| hash.to_ascii_lowercase())
    })
}

/// Also deletes the caches of other builds of the host, which are beside this one.
fn save(cache: &Path, file: &str, binary: &[u8]) -> std::io::Result<()> {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    files::private_dir(cache)?;
    for other in fs::read_dir(cache.with_file_name(""))?.flatten().filter(|other| other.path() != cache) {
        fs::remove_dir_all(other.path()).or_log("remove the sidecars of another build");
    }
    files::replace(&cache.join(file), binary)
}

async fn get(base: &str, file: &str, attempt: &Attempt) -> Result<Vec<u8>> {
    let failure = |cause| failed(file, &crate::http::describe(cause));
    let client = crate::http::builder().connect_timeout(attempt.step_timeout()).read_timeout(attempt.step_timeout());
    let request = client.build().map_err(failure)?.get(format!("{}/{file}", base.trim().trim_end_matches('/')));
    let mut response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(failure)?;
    let total = response.content_length().filter(|_| file != CHECKSUMS);
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        body.extend(chunk);
        if body.len() > MAX_DOWNLOAD_BYTES {
            return Err(failed(file, "it is larger than 64 MiB"));
        }
        if let Some(total) = total {
            attempt.user.tell(Progress::Transfer {
                text: format!("Downloading {file}"),
                bytes: body.len() as u64,
                total,
            });
        }
    }
    Ok(body)
}

fn failed(file: &str, cause: &str) -> Error {
    Error::new(Code::NoSidecar, format!("can't download {file}: {cause}"))
        .hint(format!("{URL_VARIABLE} must be the address of a folder with the files from scripts/build-sidecars"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checksums_are_read_as_any_tool_writes_them() {
        for list in ["aa  other\nbb  file\n", "\u{feff}BB *file\r\n", "\n\nbb\tfile", "cc  file.old\nbb file"] {
            assert_eq!(listed_hash(list, "file").as_deref(), Some("bb"), "{list:?}");
        }
        assert_eq!(listed_hash("<html>file</html>", "file"), None);
    }
}
