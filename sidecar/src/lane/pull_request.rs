//! Pushes a lane's commit from its home, and opens a pull request with `gh`.

use std::process::{Command, Stdio};
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::sidecar::{Advance, Propose};
use drover_protocol::{Code, Error, Result};
use drover_system::job;
use serde_json::Value;

use super::LaneStore;
use crate::git::{Git, lossy, object_id, output_tail};

impl LaneStore<'_> {
    /// Git in the checkout that the lane came from, after that has taken the lane's commits.
    pub(super) fn git_to_push(&self, work: &Advance) -> Result<Git> {
        let git = self.git_for(&work.dir, work.caller_env.clone());
        let git = self.sandboxed_git_at(&git.dir, &work.branch)?.map_or(git.clone(), |_| git.without_hooks());
        self.take_commits(&git, work.cargo.as_deref())?;
        if !work.branch.starts_with("agent/") {
            return Err(Error::new(Code::BadRequest, format!("{} is not a lane's branch", work.branch)));
        }
        Ok(git)
    }

    pub fn propose(&self, Propose { work, message, draft }: Propose) -> Result<String> {
        let git = self.git_to_push(&work)?;
        let remote = push_remote(&git, &work.base, &work.branch)?;
        let refspec = format!("{}:refs/heads/{}", object_id(&work.commit)?, work.branch);
        git.run(&["push", "--quiet", "--", &remote, &refspec])
            .map_err(|error| git.blame_hooks(error, &["pre-push"]))?;
        let fork_owner = owner_of(&git, &remote)
            .filter(|owner| target_owner(&git).is_some_and(|target| !target.eq_ignore_ascii_case(owner)));
        if let Some(url) = open_request(&git, &work, fork_owner.as_deref())? {
            return Ok(url);
        }
        let (title, body) = message.trim().split_once('\n').unwrap_or((message.trim(), ""));
        let head = match fork_owner {
            Some(owner) => format!("--head={owner}:{}", work.branch),
            None => format!("--head={}", work.branch),
        };
        let base = format!("--base={}", work.base);
        let title = format!("--title={title}");
        let mut create = vec!["pr", "create", &head, &base, &title, "--body-file=-"];
        if draft {
            create.push("--draft");
        }
        gh(&git, &create, body.trim())
    }
}

/// As for `git push` of a branch that follows the same remote as `base`. But where that is `upstream` beside an
/// `origin`, the origin is the user's fork.
pub(super) fn push_remote(git: &Git, base: &str, branch: &str) -> Result<String> {
    let setting = |key: &str| git.text(&["config", "--get", key]).ok().filter(|name| name != ".");
    let chosen =
        [format!("branch.{branch}.pushRemote"), format!("branch.{base}.pushRemote"), "remote.pushDefault".into()];
    if let Some(name) = chosen.iter().find_map(|key| setting(key)) {
        return Ok(name);
    }
    let all = git.text(&["remote"])?;
    let origin = all.lines().find(|&name| name == "origin");
    let followed = setting(&format!("branch.{base}.remote")).filter(|name| name != "upstream" || origin.is_none());
    followed.or_else(|| origin.or(all.lines().next()).map(str::to_owned)).ok_or_else(|| {
        Error::new(Code::NoRepo, format!("{} has no remote", git.dir.display()))
            .hint("add one with git remote add, or use drover land SESSION")
    })
}

/// The owner of the repository that a push to `remote` goes to. `remote` may be an address itself.
fn owner_of(git: &Git, remote: &str) -> Option<String> {
    let setting = |key| git.text(&["config", "--get", &format!("remote.{remote}.{key}")]).ok();
    let rewritten = git.text(&["remote", "get-url", "--push", "--", remote]).ok();
    [rewritten, setting("pushUrl"), setting("url"), Some(remote.to_owned())]
        .iter()
        .flatten()
        .find_map(|url| owner_in(url))
}

/// The owner of the repository in which `gh` opens a pull request. This is the order that it looks in.
fn target_owner(git: &Git) -> Option<String> {
    let owner_in_name = |name: &str| name.rsplit('/').nth(1).map(str::to_owned);
    if let Some(name) = git.env.get("GH_REPO").filter(|name| !name.is_empty()) {
        return owner_in_name(name);
    }
    let listed = git.text(&["remote"]).ok()?;
    let mut remotes: Vec<&str> = listed.lines().collect();
    remotes.sort_by_key(|name| ["upstream", "github", "origin"].iter().position(|known| known == name).unwrap_or(3));
    let setting = |remote: &str, key: &str| git.text(&["config", "--get", &format!("remote.{remote}.{key}")]).ok();
    let fetch_owner = |remote: &&str| {
        let rewritten = git.text(&["remote", "get-url", "--", remote]).ok();
        [rewritten, setting(remote, "url")].iter().flatten().find_map(|url| owner_in(url))
    };
    // `gh repo set-default` writes this setting.
    match remotes.iter().find_map(|remote| Some((remote, setting(remote, "gh-resolved")?))) {
        Some((remote, default)) if default == "base" => fetch_owner(remote),
        Some((_, name)) => owner_in_name(&name),
        None => remotes.iter().find_map(fetch_owner),
    }
}

/// From `SCHEME://HOST/OWNER/NAME` or `HOST:OWNER/NAME`. None for a path on this machine.
fn owner_in(url: &str) -> Option<String> {
    let path = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?.1,
        None => url.split_once(':').filter(|(host, _)| !host.contains('/'))?.1,
    };
    let (owner, name) = path.trim_matches('/').split_once('/')?;
    (!name.contains('/')).then(|| owner.to_owned())
}

/// Other people's forks may have a branch of the same name.
fn open_request(git: &Git, work: &Advance, fork_owner: Option<&str>) -> Result<Option<String>> {
    let head = format!("--head={}", work.branch);
    let base = format!("--base={}", work.base);
    let listed = gh(git, &["pr", "list", &head, &base, "--json=url,isCrossRepository,headRepositoryOwner"], "")?;
    let requests: Vec<Value> = json::parse_outside(listed.as_bytes()).unwrap_or_default();
    let is_own = |request: &&Value| match fork_owner {
        Some(owner) => {
            request["headRepositoryOwner"]["login"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(owner))
        }
        None => request["isCrossRepository"] != true,
    };
    Ok(requests.iter().find(is_own).and_then(|request| request["url"].as_str()).map(str::to_owned))
}

fn gh(place: &Git, args: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new("gh");
    command.args(args).current_dir(&place.dir).env_clear().envs(&place.env).env("GH_PROMPT_DISABLED", "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (code, why) = match job::run(command, input.as_bytes(), Duration::from_secs(120)) {
        Ok(Some(output)) if output.status.success() => return Ok(lossy(output.stdout.trim_ascii())),
        Ok(Some(output)) => (Code::GitFailed, format!("gh failed\n{}", output_tail(&output.stderr, &place.env))),
        Ok(None) => (Code::Timeout, "gh gave no answer".to_owned()),
        Err(cause) => (Code::NotInstalled, format!("gh can't be run: {cause}")),
    };
    Err(Error::new(code, format!("the branch is pushed, but it has no pull request: {why}"))
        .hint("see that gh auth status passes there, and publish again"))
}

#[cfg(test)]
mod tests {
    use super::owner_in;

    #[test]
    fn the_owner_is_read_from_each_form_of_address() {
        for url in [
            "https://github.com/farm/flock",
            "https://user:pass@git.example:8443/farm/flock.git/",
            "ssh://git@github.com:22/farm/flock.git",
            "git@github.com:farm/flock.git",
            "work:/farm/flock",
        ] {
            assert_eq!(owner_in(url).as_deref(), Some("farm"), "{url}");
        }
        for url in
            ["origin", "../farm/flock", "/srv/a:farm/flock", "file:///farm/flock", "box:/srv/git/flock", "https://x"]
        {
            assert_eq!(owner_in(url), None, "{url}");
        }
    }
}
