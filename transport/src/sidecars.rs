//! Which binary goes to a box: a static one beside the host's, else the host's own, else a download.

use std::path::{Path, PathBuf};

use drover_protocol::{Code, Error, Result};
use drover_system::{hash, process};
use tokio::sync::OnceCell;

use super::Attempt;
use super::download::{self, URL_VARIABLE};

/// With the names that Rust gives to systems and processors.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Platform {
    os: String,
    arch: String,
}

/// Rust's name for a system or a processor, and what `uname` may print for it.
const ALIASES: [(&str, &str); 4] = [("linux", "Linux"), ("macos", "Darwin"), ("x86_64", "amd64"), ("aarch64", "arm64")];

impl Platform {
    fn new(os: &str, arch: &str) -> Self {
        Self { os: os.to_owned(), arch: arch.to_owned() }
    }

    fn own() -> Self {
        Self::new(std::env::consts::OS, std::env::consts::ARCH)
    }

    fn with_static_builds() -> [Self; 2] {
        [Self::new("linux", "x86_64"), Self::new("linux", "aarch64")]
    }

    pub fn from_uname(uname: &str) -> Self {
        let ours = |word| ALIASES.iter().find(|(_, theirs)| *theirs == word).map_or(word, |alias| alias.0);
        let (os, arch) = uname.split_once(' ').unwrap_or((uname, "unknown"));
        Self::new(ours(os), ours(arch))
    }

    /// Shell patterns for what `uname -sm` prints there.
    pub fn uname_patterns(&self) -> [String; 2] {
        let theirs = |word| ALIASES.iter().find(|(ours, _)| *ours == word).map_or(word, |alias| alias.1);
        [self.arch.as_str(), theirs(&self.arch)].map(|arch| format!("{}?{arch}", theirs(&self.os)))
    }

    fn file_name(&self) -> String {
        format!("drover-sidecar-{}-{}", self.arch, self.os)
    }
}

#[derive(Clone)]
pub struct SidecarBinary {
    pub platform: Platform,
    pub path: PathBuf,
    pub hash: String,
}

impl SidecarBinary {
    async fn at(path: PathBuf, platform: Platform) -> Result<Self> {
        let file = path.clone();
        let hashed = tokio::task::spawn_blocking(move || hash::of_file(&file)).await;
        let hash = hashed.unwrap_or_else(|panic| Err(panic.into()));
        Ok(Self { hash: hash.map_err(|cause| Error::io(format!("read {}", path.display()), cause))?, platform, path })
    }
}

/// The sidecars at hand, best first.
pub struct SidecarBinaries {
    sidecars: Vec<SidecarBinary>,
    beside_host: PathBuf,
    /// Downloads are kept for one build of the host, since the next may need a newer sidecar.
    cache: PathBuf,
}

impl SidecarBinaries {
    pub async fn find(attempt: &Attempt) -> Result<Self> {
        static OWN_HASH: OnceCell<String> = OnceCell::const_new();
        let path = process::own_binary().map_err(|cause| Error::io("find drover's own binary", cause))?;
        let hashed = async || SidecarBinary::at(path.clone(), Platform::own()).await.map(|own| own.hash);
        let own =
            SidecarBinary { hash: OWN_HASH.get_or_try_init(hashed).await?.clone(), platform: Platform::own(), path };
        let beside_host = std::env::current_exe().unwrap_or_default().with_file_name("");
        let cache = attempt.home.join("sidecars").join(&own.hash[..16]);
        let mut sidecars = found_in(&beside_host).await?;
        // A box that has the host's own binary must not go on using it once there is a static one.
        if !sidecars.iter().any(|sidecar| sidecar.platform == own.platform) {
            sidecars.push(own);
        }
        sidecars.extend(found_in(&cache).await?);
        Ok(Self { sidecars, beside_host, cache })
    }

    pub fn all(&self) -> &[SidecarBinary] {
        &self.sidecars
    }

    /// `unfit` has the hashes of those that turned out not to run there.
    pub async fn next_for(&self, platform: &Platform, unfit: &[String], attempt: &Attempt) -> Result<SidecarBinary> {
        let may_fit = |sidecar: &SidecarBinary| sidecar.platform == *platform && !unfit.contains(&sidecar.hash);
        if let Some(sidecar) = self.sidecars.iter().find(|sidecar| may_fit(sidecar)) {
            return Ok(sidecar.clone());
        }
        let url = download::address(attempt);
        let file = platform.file_name();
        let cache = &self.cache;
        if let Some(url) = url.filter(|_| Platform::with_static_builds().contains(platform)) {
            tracing::info!(file, "downloading a sidecar");
            download::fetch(url, &file, &self.beside_host, cache, attempt).await?;
            let sidecar = SidecarBinary::at(cache.join(file), platform.clone()).await?;
            if may_fit(&sidecar) {
                return Ok(sidecar);
            }
        }
        Err(self.no_sidecar_error(platform, &attempt.name))
    }

    fn no_sidecar_error(&self, platform: &Platform, name: &str) -> Error {
        let Platform { os, arch } = platform;
        let file = platform.file_name();
        let folder = self.beside_host.display();
        let hint = if Platform::with_static_builds().contains(platform) {
            format!(
                "run scripts/build-sidecars in drover's source and copy target/sidecars/{file} into {folder}, \
                 or set {URL_VARIABLE} to where those files are served"
            )
        } else {
            "drover's sidecar runs on x86_64 and aarch64 Linux, and on machines like this one".to_owned()
        };
        Error::new(Code::NoSidecar, format!("there is no sidecar here that runs on {name} ({arch} {os})")).hint(hint)
    }
}

async fn found_in(folder: &Path) -> Result<Vec<SidecarBinary>> {
    let mut found = Vec::new();
    for platform in Platform::with_static_builds() {
        let path = folder.join(platform.file_name());
        if path.is_file() {
            found.push(SidecarBinary::at(path, platform).await?);
        }
    }
    Ok(found)
}
