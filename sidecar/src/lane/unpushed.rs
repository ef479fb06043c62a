//! What a pull request would hold beside a lane's own work, because the home's base is ahead of the remote's.

use drover_protocol::Result;
use drover_protocol::domain::lane::{Commit, MAX_LISTED_FILES, Unpushed};
use drover_protocol::sidecar::FindUnpushed;

use super::LaneStore;
use super::pull_request::push_remote;
use crate::git::{Git, object_id};

impl LaneStore<'_> {
    pub fn find_unpushed(&self, FindUnpushed { work, fork_point }: FindUnpushed) -> Result<Unpushed> {
        let git = self.git_to_push(&work)?;
        let remote = push_remote(&git, &work.base, &work.branch)?;
        let base = format!("refs/heads/{}", work.base);
        let mut pushed = match tips_on(&git, &remote, &base, &format!("refs/heads/{}", work.branch)) {
            Ok(tips) => tips,
            // If the remote really can't be reached, the push will report that.
            Err(_) => git.resolve(&format!("refs/remotes/{remote}/{}", work.base)).into_iter().collect(),
        };
        // A fork's copy of the base may be stale, and the pull request goes to the repository that the base follows.
        if git
            .text(&["config", "--get", &format!("branch.{}.remote", work.base)])
            .is_ok_and(|it| it != remote && it != ".")
        {
            pushed.extend(git.resolve(&format!("{}@{{upstream}}", work.base)));
        }
        if pushed.is_empty() {
            return Ok(Unpushed { remote, ..Unpushed::default() });
        }
        let shared = git.call(&["merge-base", "--all", object_id(&work.commit)?, &base]).output(&[1])?.stdout;
        let mut starts = crate::git::lossy(&shared);
        if let Some(fork_point) = &fork_point {
            starts += &format!("{}\n", object_id(fork_point)?);
        }
        let range = pushed.iter().fold(starts, |range, tip| format!("{range}^{tip}\n"));
        let list =
            |options: &[&str]| git.call(&["rev-list"]).args(options).arg("--stdin").input(range.as_bytes()).text();
        let listed = list(&[&format!("--max-count={MAX_LISTED_FILES}"), "--format=%H%x00%an%x00%s"])?;
        let commit = |line: &str| {
            let (id, rest) = line.split_once('\0')?;
            let (author, subject) = rest.split_once('\0')?;
            Some(Commit { id: id.to_owned(), author: author.to_owned(), subject: subject.chars().take(200).collect() })
        };
        let count = list(&["--count"])?.parse().unwrap_or(0);
        Ok(Unpushed { remote, count, commits: listed.lines().filter_map(commit).collect() })
    }
}

/// Where the two branches are now, at the address that a push goes to. None if it lacks the base. No ref here moves.
fn tips_on(git: &Git, remote: &str, base: &str, branch: &str) -> Result<Vec<String>> {
    let address = |options: &[&str]| git.call(&["remote", "get-url"]).args(options).args(&["--", remote]).text().ok();
    // An address may hold a password, so it stays out of the arguments.
    let (git, options, remote) = match address(&["--push"]).filter(|push| Some(push) != address(&[]).as_ref()) {
        Some(push) => {
            (git.with("DROVER_PUSH_URL", push), &["--config-env=remote.drover.url=DROVER_PUSH_URL"][..], "drover")
        }
        None => (git.clone(), &[][..], remote),
    };
    let listed = git.call(&[options, &["ls-remote", "--", remote, base, branch]].concat()).text()?;
    let tip_of = |name: &str| listed.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix('\t'));
    let Some(tip) = tip_of(base) else { return Ok(Vec::new()) };
    if !git.has_commit(tip) {
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];
        git.call(&[options, &fetch].concat()).args(&["--", remote, base]).bytes()?;
    }
    Ok([tip].into_iter().chain(tip_of(branch)).filter(|tip| git.has_commit(tip)).map(str::to_owned).collect())
}
