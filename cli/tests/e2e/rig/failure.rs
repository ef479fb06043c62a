//! What a failed test prints, since its scratch folder is deleted.

use std::fs;
use std::path::Path;

use drover_system::files::names_in;

use super::Rig;

const LAST_LINES: usize = 12;
const MOST_SESSIONS: usize = 4;

impl Rig {
    pub(super) fn print_state(&self) {
        eprintln!("host.log: {}", fs::read_to_string(self.path("state/host.log")).unwrap_or_default());
        print_end(&self.path("hub/box/home/.drover/host/host.log"));
        let on_box = self.path("box/home/.drover");
        for root in names_in(&on_box).iter().map(|name| on_box.join(name)).chain([self.path("state/local")]) {
            print_end(&root.join("sidecar.log"));
            let mut ids = names_in(&root.join("sessions"));
            ids.sort();
            for id in ids.iter().rev().take(MOST_SESSIONS) {
                print_end(&root.join("sessions").join(id).join("keeper.log"));
                print_end(&root.join("sessions").join(id).join("journal.ndjson"));
            }
        }
        for process in self.processes() {
            eprintln!("still running: {:.200}", process.args.join(" "));
        }
    }
}

fn print_end(path: &Path) {
    let Some(bytes) = path.is_file().then(|| fs::read(path).ok()).flatten() else { return };
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().collect();
    eprintln!("the end of {}:", path.display());
    for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
        eprintln!("  {line:.400}");
    }
}
