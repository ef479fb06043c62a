//! What a checkout is: its project, its base and its lanes' branches.

use std::io::Read;
use std::path::Path;

use drover_protocol::config::project::{PROJECT_FILE, Project};
use drover_protocol::domain::access::Rule;
use drover_protocol::format::limits::MAX_TOML_BYTES;
use drover_protocol::sidecar::{Checkout, Identity};
use drover_protocol::{Code, Error, Result};

use super::Git;

impl Git {
    /// The top of the worktree that this folder is in, or the folder itself if it is a bare repository.
    pub fn top(&self) -> Result<Self> {
        match self.text(&["rev-parse", "--show-toplevel"]) {
            Ok(top) => Ok(self.at(top)),
            Err(_) if self.text(&["rev-parse", "--is-bare-repository"]).is_ok_and(|is| is == "true") => {
                Ok(self.clone())
            }
            Err(error) if error.message.contains("not a git repository") => {
                Err(Error::new(Code::NoRepo, format!("{} is in no git repository", self.dir.display()))
                    .hint("a lane needs one: run git init and commit there, or name another --dir"))
            }
            Err(error) => Err(error),
        }
    }

    pub fn project_id(&self, commit: &str) -> Result<String> {
        self.text(&["rev-list", "--first-parent", "--max-parents=0", "--end-of-options", commit])
    }

    pub fn identify(&self) -> Identity {
        let Ok(top) = self.top() else { return Identity::default() };
        let rules = read_project(&top.dir).map_or_else(|_| vec![Rule::always_ask()], |project| project.access);
        let project_id = top.project_id("HEAD").ok();
        Identity { root: project_id.as_ref().map(|_| top.dir.to_string_lossy().into_owned()), project_id, rules }
    }

    pub fn survey(&self, base: Option<String>) -> Result<Checkout> {
        let top = self.top()?;
        let root = top.dir.to_string_lossy().into_owned();
        let project = read_project(&top.dir)?;
        let checked_out =
            || top.text(&["symbolic-ref", "--quiet", "HEAD"]).ok()?.strip_prefix("refs/heads/").map(Into::into);
        let base = base.or_else(|| project.base.clone()).or_else(checked_out).ok_or_else(|| {
            Error::new(Code::NoRepo, format!("{root} is on no branch")).hint("check one out, or name it with --base")
        })?;
        let tip = top.text(&["show-ref", "--verify", "--hash", &format!("refs/heads/{base}")]).map_err(|_| {
            if top.resolve("HEAD").is_none() {
                return Error::new(Code::NoRepo, format!("{root} has no commit yet"))
                    .hint("a lane needs one to start from");
            }
            Error::new(Code::NoRepo, format!("{root} has no branch {base}")).hint("git branch lists those that it has")
        })?;
        let subfolder = self.dir.strip_prefix(&top.dir).unwrap_or(Path::new("")).to_string_lossy().into_owned();
        let project_id = top.project_id(&tip)?;
        let branches = top.lane_branches()?;
        let author = top.author();
        let titles =
            top.text(&["log", "-5", "--no-merges", "--no-show-signature", "--format=%<(100,trunc)%s", &tip, "--"])?;
        let recent_titles = titles.lines().map(|title| title.trim_end().to_owned()).collect();
        let sparse = top.sparse_checkout();
        Ok(Checkout {
            root,
            subfolder,
            project_id,
            base,
            tip,
            project,
            branches,
            author,
            recent_titles,
            sparse,
            excludes: top.excludes(),
            conversions: top.conversion_settings(),
        })
    }

    pub fn lane_branches(&self) -> Result<Vec<String>> {
        let listed =
            self.text(&["for-each-ref", "--format=%(refname)", "refs/heads/agent", "refs/remotes/*/agent/*"])?;
        Ok(listed.lines().filter_map(|name| Some(format!("agent/{}", name.split_once("/agent/")?.1))).collect())
    }
}

fn read_project(root: &Path) -> Result<Project> {
    let path = root.join(PROJECT_FILE);
    let mut bytes = Vec::new();
    if !path.is_file() {
        return Ok(Project::default());
    }
    let read = std::fs::File::open(&path).and_then(|file| file.take(MAX_TOML_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|cause| Error::io(format!("read {}", path.display()), cause))?;
    Project::parse(&path.display().to_string(), &bytes)
}
