//! `mirror.db` has a thread of its own for all that may take long, so that no link waits for the disk. Short work is
//! done at once while that thread is idle. Either way, all work is done in the order in which it was asked for.

use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;

use drover_protocol::{Code, Error, Result};
use drover_system::log::OrLog;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::database::{self, Database};

/// SQLite's log is copied into the database after about this much. That takes two syncs.
const CHECKPOINT_BYTES: usize = 4 << 20;

/// SQLite does that by itself, on any thread, only if the count above has fallen far behind.
const AUTOMATIC_CHECKPOINT_PAGES: u32 = 10_000;

/// It returns what tells of its end.
type Job = Box<dyn FnOnce(&Database) -> Box<dyn FnOnce()> + Send>;

struct Shared {
    db: Mutex<Database>,
    unfinished: Mutex<usize>,
    finished: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct MirrorDatabase {
    shared: Arc<Shared>,
    thread: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
    logged_bytes: Cell<usize>,
}

impl MirrorDatabase {
    pub fn new(db: Database) -> Result<Self> {
        db.read(|db| db.pragma_update(None, "wal_autocheckpoint", AUTOMATIC_CHECKPOINT_PAGES))?;
        let shared = Arc::new(Shared { db: Mutex::new(db), unfinished: Mutex::new(0), finished: Condvar::new() });
        let (sender, jobs) = mpsc::channel::<Job>();
        let own = Arc::clone(&shared);
        let work = move || {
            for job in jobs {
                let tell = job(&lock(&own.db));
                // First, so that whoever is told finds the thread idle.
                *lock(&own.unfinished) -= 1;
                own.finished.notify_all();
                tell();
            }
        };
        let thread = std::thread::Builder::new().name("mirror".to_owned()).spawn(work);
        let thread = thread.map_err(|cause| Error::io("start the mirror's thread", cause))?;
        Ok(Self { shared, thread: Some((sender, thread)), logged_bytes: Cell::new(0) })
    }

    pub fn is_idle(&self) -> bool {
        *lock(&self.shared.unfinished) == 0
    }

    /// Blocks until the thread is idle.
    pub fn now(&self) -> MutexGuard<'_, Database> {
        drop(self.shared.finished.wait_while(lock(&self.shared.unfinished), |count| *count > 0));
        lock(&self.shared.db)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.now().read(query)
    }

    pub fn transact(&self, changes: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        self.now().transact(changes)
    }

    /// `tell` is called on the thread, too.
    pub fn start<T: 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T> + Send + 'static,
        tell: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let Some((jobs, _)) = &self.thread else { return };
        *lock(&self.shared.unfinished) += 1;
        // The thread outlasts any panic of a job, so it is there to take this one.
        let _ = jobs.send(Box::new(|db| {
            let outcome = std::panic::catch_unwind(AssertUnwindSafe(|| work(db))).unwrap_or_else(|_| Err(crashed()));
            Box::new(|| tell(outcome))
        }));
    }

    pub async fn on_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, outcome) = oneshot::channel();
        self.start(work, |outcome| drop(sender.send(outcome)));
        outcome.await.unwrap_or_else(|_| Err(crashed()))
    }

    /// For short work, which is not worth two wake-ups.
    pub async fn when_free<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.is_idle() { work(&self.now()) } else { self.on_thread(work).await }
    }

    /// About so many bytes have been added to SQLite's log.
    pub fn note_logged(&self, bytes: usize) {
        self.logged_bytes.set(self.logged_bytes.get() + bytes);
        if self.logged_bytes.get() >= CHECKPOINT_BYTES {
            self.logged_bytes.set(0);
            self.start(|db| db.read(database::checkpoint), |done| _ = done.or_log("empty the mirror's log"));
        }
    }
}

impl Drop for MirrorDatabase {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.thread.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}

fn crashed() -> Error {
    Error::new(Code::Io, "the host hit a bug in its work on the mirror").hint("drover logs shows the details")
}
