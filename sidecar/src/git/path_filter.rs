//! The files that a user has asked a diff for.

use std::path::{Component, Path};

use drover_protocol::text::pattern;

/// With no path, it takes every file.
#[derive(Default)]
pub struct PathFilter(Vec<String>);

impl PathFilter {
    /// `dir` is the session's folder, from which an absolute path is made relative.
    pub fn new(paths: &[String], dir: &Path) -> Self {
        let tidy = |path: &String| {
            let path = Path::new(path).strip_prefix(dir).unwrap_or(Path::new(path));
            let parts = path.components().filter(|part| *part != Component::CurDir);
            parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
        };
        Self(paths.iter().map(tidy).collect())
    }

    /// `name` is from the top of the repository, and `prefix` leads from there to the session's folder.
    pub fn takes(&self, name: &str, prefix: &str) -> bool {
        let fits = |path: &String, name: &str| Path::new(name).starts_with(path) || pattern::fits(path, name);
        let below = name.strip_prefix(prefix).unwrap_or(name);
        self.0.is_empty() || self.0.iter().any(|path| fits(path, name) || fits(path, below))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_a_file_a_folder_or_a_pattern() {
        let takes = |path: &str| PathFilter::new(&[path.into()], "/repo/app".as_ref()).takes("app/src/[id].ts", "app/");
        for path in [".", "src", "./src/", "app/src", "*.ts", "src/[id].ts", "/repo/app/src"] {
            assert!(takes(path), "{path}");
        }
        for path in ["sr", "*.rs", "[id].ts", "/src"] {
            assert!(!takes(path), "{path}");
        }
    }
}
