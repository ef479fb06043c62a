use super::*;
use crate::rig::Terminal;

fn gets_submodules_included_files_and_the_set_up(place: &str) {
    let rig = with_repo(Rig::on(place));
    at_home(
        &rig,
        r"for name in inner outer; do git init -q ../$name; echo $name > ../$name/$name.txt; done
          add() { git -c protocol.file.allow=always submodule -q add $1 $2; }
          (cd ../inner; git add .; git commit -qm inner); (cd ../outer; add ../inner nested; git add .; git commit -qm outer)
          add ../outer lib; git -c protocol.file.allow=always submodule -q update --init --recursive
          printf '\357\273\277.env\r\n\r\n' > .worktreeinclude; printf 'ready\nunnamed\n' >> .gitignore
          git add .; git commit -qm Second; rm -rf ../inner ../outer
          echo KEY=1 > .env; chmod 600 .env; touch unnamed; echo dirty >> README",
    );
    set_project(&rig, "setup = ['cat .env lib/nested/inner.txt > ready']");
    rig.run(&["trust"]).ok();
    let dir = lane(&rig, "fix/it", &["true"]);
    assert_eq!(dir.starts_with(rig.path("box")), place != "local");
    let seen = sh(
        &rig,
        &dir,
        "git branch --show-current; cat ready README; stat -c %a .env; git status -s; ls unnamed 2>/dev/null || :",
    );
    assert_eq!(seen, "agent/fix-it-1\nKEY=1\ninner\na flock\n600");
    rig.run(&["rm", "fix/it"]).ok();
    assert!(!dir.exists());
    assert_eq!(
        at_home(&rig, "git for-each-ref --format='%(refname)'; git worktree list | wc -l"),
        "refs/heads/main\n1"
    );
}

#[test]
fn a_lane_gets_submodules_included_files_and_the_set_up() {
    gets_submodules_included_files_and_the_set_up("local");
}

#[test]
#[ignore = "needs sshd"]
fn so_does_a_lane_on_a_box_that_lacks_the_repository() {
    gets_submodules_included_files_and_the_set_up("openssh");
}

#[test]
#[ignore = "needs sshd"]
fn a_shallow_clone_is_sent_to_a_new_folder_and_lands_back() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(
        &rig,
        "git commit -qm Second --allow-empty; mv .git ../full.git; git clone -q --depth 1 file://$PWD/../full.git ../shallow; mv ../shallow/.git .",
    );
    run_with(&rig, "s", &["--lane", "--dir", "~/src/flock"], &["echo new > new"]).ok();
    assert_eq!(sh(&rig, rig.path("box/home/src/flock"), "git log --format=%s; cat README"), "Second\na flock");
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "git log --format='%an: %s'"), "Shepherd: You said: Files: new\nShepherd: Second");
}

#[test]
fn a_projects_commands_run_only_as_they_were_trusted() {
    let rig = with_repo(Rig::new());
    let ran = rig.path("ran");
    set_project(&rig, &format!("setup = ['echo once >> {}']\ndefaults.all.mode = 'edit'", ran.display()));
    let start = |name| ["run", "fake", "hi", "--lane", "--name", name];
    let refusal = rig.run(&[&start("a")[..], &["--json"]].concat()).fails(1, "untrusted");
    assert!(
        refusal.contains("set-up: echo once") && refusal.contains("drover trust --dir") && !ran.exists(),
        "{refusal}"
    );
    Terminal::run(&rig, &start("a")).answer("Trust it?", "y").exits(0);
    assert_eq!(rig.session("a")["mode"], "edit");
    at_home(&rig, r"sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf\n/' .drover/project.toml");
    rig.run(&start("b")).ok();
    at_home(&rig, "sed -i s/once/twice/ .drover/project.toml");
    rig.run(&start("c")).exits(1);
    assert_eq!(fs::read_to_string(ran).unwrap(), "once\nonce\n");
}

#[test]
fn a_failed_set_up_leaves_no_lane_and_no_process() {
    let rig = with_repo(Rig::new());
    set_project(&rig, "setup = ['sleep 999 & echo no hay; exit 3']");
    rig.run(&["trust"]).ok();
    let failure = run_with(&rig, "s", &["--lane"], &[]).fails(1, "check_failed");
    assert!(failure.contains("exit status: 3") && failure.contains("\nno hay"), "{failure}");
    assert_eq!(at_home(&rig, "git branch --format='%(refname)'; git worktree list | wc -l"), "refs/heads/main\n1");
    assert_eq!((rig.sessions().len(), rig.processes_run_as(&["999"]).len()), (0, 0));
}

#[test]
fn without_a_repository_or_a_commit_there_is_no_lane_but_plain_sessions_run() {
    let rig = Rig::new();
    assert!(run_with(&rig, "a", &["--lane"], &[]).fails(1, "no_repo").contains("is in no git repository"));
    run_with(&rig, "a", &[], &["touch a"]).ok();
    rig.run(&["diff", "a", "--json"]).fails(1, "no_repo");
    rig.run(&["land", "a", "--json"]).fails(1, "no_lane");
    at_home(&rig, "git init -q");
    assert!(run_with(&rig, "b", &["--lane"], &[]).fails(1, "no_repo").contains("has no commit yet"));
    run_with(&rig, "b", &[], &["touch b"]).ok();
    rig.run(&["undo", "b"]).ok();
    assert_eq!(at_home(&rig, "ls; git ls-files"), "a");
}

#[test]
fn a_lane_starts_in_the_same_subfolder_from_the_base_that_is_named() {
    let rig = with_repo(Rig::new());
    at_home(
        &rig,
        "git branch agent/s-1; git switch -qc next; mkdir web; touch web/page; git add .; git commit -qm Web; git switch -q main; mkdir -p web",
    );
    run_with(&rig, "s", &["--lane", "--base", "next", "--dir", "web"], &["touch ../top"]).ok();
    assert_eq!(sh(&rig, dir_of(&rig, "s"), "ls; git branch --show-current"), "page\nagent/s-2");
    rig.run(&["land", "s"]).ok();
    assert_eq!(at_home(&rig, "git diff --name-only main next; git status -s"), "top\nweb/page");
    assert!(run_with(&rig, "t", &["--lane", "--base", "nope"], &[]).fails(1, "no_repo").contains("no branch nope"));
}

#[test]
fn rm_keeps_work_that_is_nowhere_else_unless_it_is_forced() {
    let rig = with_repo(Rig::new());
    let dir = lane(&rig, "s", &["echo work > work", "git add .; git commit -qm Work"]);
    assert!(rig.run(&["rm", "s", "--json"]).fails(1, "in_use").contains("not committed: work"));
    rig.run(&["send", "s", "commit"]).ok();
    rig.run(&["branch", "s", "--name", "twin"]).ok();
    rig.run(&["rm", "s"]).ok();
    assert!(rig.run(&["rm", "twin", "--json"]).fails(1, "in_use").contains("commits: 1") && dir.join("work").exists());
    rig.run(&["rm", "twin", "--force"]).ok();
    assert!(!dir.exists());
}

#[test]
#[ignore = "needs sshd"]
fn a_session_on_a_box_says_so_if_it_leaves_the_repository_behind() {
    let rig = Rig::on("openssh");
    let says_so = |more: &[&str]| {
        let run = rig.run(&[&["run", "fake", "go", "--detach"], more].concat()).ok();
        run.stderr.contains("without this repository; --lane takes the repository along")
    };
    assert!(!says_so(&["--on", "box"]));
    at_home(&rig, "git init -q; git -c user.name=A -c user.email=a@b commit -q --allow-empty -m First");
    assert!(says_so(&["--on", "box"]));
    for options in [&["--on", "box", "--lane"][..], &["--on", "box", "--dir", "~"], &[]] {
        assert!(!says_so(options), "{options:?}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn what_only_the_laptops_own_rules_ignore_is_not_committed_on_a_box() {
    let rig = with_repo(Rig::on("openssh"));
    at_home(
        &rig,
        "mkdir -p ~/.config/git; printf '*.key\n.DS_Store' > ~/.config/git/ignore; echo notes >> .git/info/exclude
         printf '*.key\nnotes' > .worktreeinclude; git add .; git commit -qm Include; touch 'my [1].key' notes",
    );
    let dir = lane(&rig, "sent", &["touch .DS_Store fleece"]);
    assert_eq!(sh(&rig, dir, "ls *.key notes"), "my [1].key\nnotes");
    rig.run(&["land", "sent", "-m", "Shear"]).ok();
    assert_eq!(at_home(&rig, "git show --format= --name-only"), "fleece");

    // A clone of the user's own keeps its rules.
    let clone = rig.path("box/home/clone");
    at_home(&rig, &format!("git clone -q . {clone:?}"));
    rig.run(&["run", "fake", "go", "--lane", "--name", "moved"]).ok();
    rig.run(&["move", "moved", "--to", "box", "--dir", clone.to_str().unwrap()]).ok();
    let status = format!("touch .DS_Store; ls *.key; HOME={:?} git status --porcelain", rig.sshd().home());
    assert_eq!(sh(&rig, dir_of(&rig, "moved"), &status), "my [1].key\n?? .DS_Store");
}
