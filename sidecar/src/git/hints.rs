//! The next step after a failure of git's, by the words of its message.

pub const SIGNING: &str = "commit.gpgSign is on, and signing failed; drover can't ask for a passphrase, so first unlock \
                           the key in your gpg or ssh agent, and see that git commit works there";

/// The first row that has a part of the message decides.
const HINTS: [(&[&str], &str); 13] = [
    (&["No space left on device", "Disk quota exceeded"], "the disk is full; make room, and try again"),
    (
        &["dubious ownership"],
        "the repository belongs to another user; if you trust it, add it to safe.directory as git says",
    ),
    (
        &["'refs/heads/agent' exists"],
        "lanes' branches are named agent/NAME, which a branch called agent rules out; rename it: git branch -m agent NEW-NAME",
    ),
    (&[".lock': File exists"], "another git is working there; wait for it, or if none runs, delete that .lock file"),
    (&["failed to sign", "failed to write commit object", "user.signingkey", "cannot run gpg"], SIGNING),
    (
        &["git-lfs: not found", "git-lfs: command not found", "'git-lfs' was not found"],
        "install git-lfs on that machine",
    ),
    (
        &["smudge filter lfs failed"],
        "Git LFS lacks that file's content; run git lfs fetch in the checkout that the lane comes from",
    ),
    (
        &["smudge filter", "clean filter", "external filter"],
        "a filter that .gitattributes names has failed; its program, and any key that it needs, must be on that machine",
    ),
    (
        &["promisor remote", "lazy fetching disabled"],
        "this is a partial clone, which lacks a file and can't fetch it; connect to the project's origin, and try again",
    ),
    (
        &["aborted by hook", "aborted by the reference-transaction hook"],
        "the repository's reference-transaction hook has refused it",
    ),
    (
        &["could not read Username", "Authentication failed", "Permission denied (", "Host key verification failed"],
        "the remote wants a login that drover can't type; see that git push works there without a prompt",
    ),
    (
        &["Could not resolve host", "Could not read from remote repository", "unable to access"],
        "the remote can't be reached; check the network, and its address in git remote -v",
    ),
    (
        &["(non-fast-forward)", "(fetch first)"],
        "the remote's branch has commits that the lane lacks, as after a squashed landing; merge them into the lane, or delete that branch",
    ),
];

pub fn for_failure(message: &str) -> Option<&'static str> {
    HINTS.iter().find(|(parts, _)| parts.iter().any(|part| message.contains(part))).map(|(_, hint)| *hint)
}
