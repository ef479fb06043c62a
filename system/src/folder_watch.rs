//! Tells which files have changed in some folders, through Linux's inotify. Elsewhere there is no watch.

#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub use self::inotify::FolderWatch;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
pub use self::none::FolderWatch;

/// A watched folder's number, and the name of a file in it.
pub type Changes = std::collections::HashSet<(i32, Vec<u8>)>;

#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod inotify {
    use std::io;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    /// ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. On a network's disk, another machine's changes go unseen.
    const LOCAL_DISKS: [u32; 7] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];

    /// The user's editor needs watches too, so one of these takes at most this fraction of the user's limit.
    const SHARE_OF_LIMIT: usize = 16;

    pub struct FolderWatch {
        events: OwnedFd,
        room: usize,
    }

    impl FolderWatch {
        pub fn new() -> io::Result<Self> {
            let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")?;
            let room = limit.trim().parse::<usize>().map_err(io::Error::other)? / SHARE_OF_LIMIT;
            Ok(Self { events: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, room })
        }

        /// Watches the folder's own entries, and none below them. Returns its number.
        pub fn add(&mut self, folder: &Path) -> io::Result<i32> {
            self.room = self.room.checked_sub(1).ok_or(io::ErrorKind::QuotaExceeded)?;
            if !LOCAL_DISKS.contains(&(rustix::fs::statfs(folder)?.f_type as u32)) {
                return Err(io::ErrorKind::Unsupported.into());
            }
            let contents = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
            let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
            Ok(inotify::add_watch(&self.events, folder, contents | names | WatchFlags::DELETE_SELF)?)
        }

        /// Those since the last call. None if a folder has changed, or if they are too many to tell.
        pub fn take_changes(&mut self) -> Option<super::Changes> {
            let of_folders = ReadFlags::ISDIR | ReadFlags::QUEUE_OVERFLOW | ReadFlags::IGNORED | ReadFlags::MOVE_SELF;
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut reader = Reader::new(&self.events, &mut buffer);
            let mut changes = super::Changes::new();
            // A program that keeps writing must not keep this going.
            for _ in 0..100_000 {
                match reader.next() {
                    Ok(change) if change.events().intersects(of_folders) => return None,
                    Ok(change) => changes.insert((change.wd(), change.file_name()?.to_bytes().to_vec())),
                    Err(cause) => return (cause == rustix::io::Errno::AGAIN).then_some(changes),
                };
            }
            None
        }
    }
}

#[cfg(any(not(target_os = "linux"), feature = "portable"))]
mod none {
    use std::io;
    use std::path::Path;

    pub enum FolderWatch {}

    impl FolderWatch {
        pub fn new() -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn add(&mut self, _folder: &Path) -> io::Result<i32> {
            match *self {}
        }

        pub fn take_changes(&mut self) -> Option<super::Changes> {
            match *self {}
        }
    }
}
