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

/// The binaries at hand, best first.
pub struct SidecarBinaries {
    sidecars: Vec<SidecarBinary>,
    purpose: Purpose,
}

enum Purpose {
    Sidecar {
        beside_host: PathBuf,
        cache: PathBuf,
    },
    /// It takes a whole `drover`. One that the user has named is tried on any platform.
    Host {
        is_named: bool,
    },
}

pub async fn own() -> Result<SidecarBinary> {
    static OWN_HASH: OnceCell<String> = OnceCell::const_new();
    let path = process::own_binary().map_err(|cause| Error::io("find drover's own binary", cause))?;
    let hashed = async || SidecarBinary::at(path.clone(), Platform::own()).await.map(|own| own.hash);
    Ok(SidecarBinary { hash: OWN_HASH.get_or_try_init(hashed).await?.clone(), platform: Platform::own(), path })
}

/// Downloads are kept for one build of the host, since the next may need a newer sidecar.
pub fn cache_in(home: &Path, host: &SidecarBinary) -> PathBuf {
    home.join("sidecars").join(&host.hash[..16])
}

impl SidecarBinaries {
    pub async fn find(attempt: &Attempt) -> Result<Self> {
        let own = own().await?;
        let beside_host = std::env::current_exe().unwrap_or_default().with_file_name("");
        let cache = cache_in(&attempt.home, &own);
        let mut sidecars = found_in(&beside_host).await?;
        sidecars.extend(found_in(&cache).await?);
        // A box that has the host's own binary must not go on using it once there is a static one.
        if !sidecars.iter().any(|sidecar| sidecar.platform == own.platform) {
            sidecars.push(own);
        }
        Ok(Self { sidecars, purpose: Purpose::Sidecar { beside_host, cache } })
    }

    /// For a host that moves to a box. Without a `program`, it is this one.
    pub async fn only(program: Option<&Path>) -> Result<Self> {
        let binary = match program {
            Some(path) => SidecarBinary::at(path.to_owned(), Platform::new("*", "*")).await?,
            None => own().await?,
        };
        Ok(Self { sidecars: vec![binary], purpose: Purpose::Host { is_named: program.is_some() } })
    }

    /// What a progress bar calls the upload.
    pub fn subject(&self) -> &'static str {
        match self.purpose {
            Purpose::Sidecar { .. } => "the sidecar",
            Purpose::Host { .. } => "drover",
        }
    }

    pub fn all(&self) -> &[SidecarBinary] {
        &self.sidecars
    }

    /// `unfit` has the hashes of those that turned out not to run there.
    pub async fn next_for(&self, platform: &Platform, unfit: &[String], attempt: &Attempt) -> Result<SidecarBinary> {
        let is_named = matches!(self.purpose, Purpose::Host { is_named: true });
        let may_fit =
            |sidecar: &SidecarBinary| (is_named || sidecar.platform == *platform) && !unfit.contains(&sidecar.hash);
        if let Some(sidecar) = self.sidecars.iter().find(|sidecar| may_fit(sidecar)) {
            return Ok(sidecar.clone());
        }
        let Purpose::Sidecar { beside_host, cache } = &self.purpose else {
            let Platform { os, arch } = platform;
            return Err(Error::new(
                Code::NoSidecar,
                format!("that drover doesn't run on {} ({arch} {os})", attempt.name),
            )
            .hint(
                "name one that does with --program FILE, such as bin/drover of the release archive for that machine",
            ));
        };
        let url = download::address(attempt);
        let file = platform.file_name();
        if let Some(url) = url.filter(|_| Platform::with_static_builds().contains(platform)) {
            tracing::info!(file, "downloading a sidecar");
            download::fetch(url, &file, beside_host, cache, attempt).await?;
            let sidecar = SidecarBinary::at(cache.join(file), platform.clone()).await?;
            if may_fit(&sidecar) {
                return Ok(sidecar);
            }
        }
        Err(Self::no_sidecar_error(beside_host, platform, &attempt.name))
    }

    fn no_sidecar_error(beside_host: &Path, platform: &Platform, name: &str) -> Error {
        let Platform { os, arch } = platform;
        let file = platform.file_name();
        let folder = beside_host.display();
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

/// The static sidecars in a folder.
pub fn files_in(folder: &Path) -> Vec<(Platform, PathBuf)> {
    let named = Platform::with_static_builds().map(|platform| (platform.clone(), folder.join(platform.file_name())));
    named.into_iter().filter(|(_, path)| path.is_file()).collect()
}

async fn found_in(folder: &Path) -> Result<Vec<SidecarBinary>> {
    let mut found = Vec::new();
    for (platform, path) in files_in(folder) {
        found.push(SidecarBinary::at(path, platform).await?);
    }
    Ok(found)
}
