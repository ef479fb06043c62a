//! What a box has instead of the laptop's user and disk: a user that is not root, and a file system without the
//! laptop's folders. It is a pair of Linux namespaces, so it needs no privilege.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::{Command, Stdio};

/// Runs in the scratch folder. Its old content stays within reach of this shell after it is covered.
const MOUNT: &str = r#"
    for folder in /tmp /var/tmp; do mount --rbind $folder $folder; done
    for name in passwd group; do mount --bind box/etc/$name /etc/$name; done
    for folder in "$PWD" "$@"; do mount -t tmpfs hidden "$folder"; done
    for name in box shared; do mkdir "$PWD/$name"; mount --no-canonicalize --bind $name "$PWD/$name"; done
    for folder in "$PWD" /; do mount -o remount,bind,ro "$folder"; done
    echo ready; read -r _"#;

pub struct Stranger {
    /// A namespace lasts for as long as a file of it is open.
    user_namespace: File,
    mount_namespace: File,
}

impl Stranger {
    pub const USER: &str = "ewe";

    /// Of `scratch` it sees only `box` and `shared`, and nothing of the folders in `hidden`. Its home is `box/home`.
    pub fn new(scratch: &Path, hidden: &[&Path]) -> io::Result<Self> {
        let (user, home) = (Self::USER, scratch.join("box/home"));
        for folder in ["box/home", "box/etc", "shared"] {
            fs::create_dir_all(scratch.join(folder))?;
        }
        fs::write(scratch.join("box/etc/passwd"), format!("{user}:x:1000:1000::{}:/bin/sh\n", home.display()))?;
        fs::write(scratch.join("box/etc/group"), format!("{user}:x:1000:\n"))?;

        let mut command = Command::new("unshare");
        command.args(["--map-user=1000", "--map-group=1000", "--keep-caps", "--mount", "sh", "-ec", MOUNT, "sh"]);
        let mut maker =
            command.args(hidden).current_dir(scratch).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let is_ready = maker.stdout.take().is_some_and(|said| BufReader::new(said).lines().next().is_some());
        let [user_namespace, mount_namespace] =
            ["user", "mnt"].map(|kind| File::open(format!("/proc/{}/ns/{kind}", maker.id())));
        maker.kill()?;
        maker.wait()?;
        if !is_ready {
            return Err(io::Error::other("can't make the box's namespaces; allow user namespaces on this machine"));
        }
        Ok(Self { user_namespace: user_namespace?, mount_namespace: mount_namespace? })
    }

    /// The words that run a command as this user, on this disk.
    pub fn prefix(&self) -> Vec<String> {
        let path = |file: &File| format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        vec![
            "/usr/bin/nsenter".to_owned(),
            "--preserve-credentials".to_owned(),
            format!("--user={}", path(&self.user_namespace)),
            format!("--mount={}", path(&self.mount_namespace)),
        ]
    }
}
