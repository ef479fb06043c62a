//! Against real Slurm: a controller and one node on the loopback, which track processes by their parents.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use drover_scenarios::sshd::Sshd;
use serde_json::Value;

use super::{run_line, wait_for_allocation};
use crate::lanes::{at_home, run_with};
use crate::rig::{Rig, Running, free_port, gate, open, prompts_in, wait_for_file};

struct Cluster {
    rig: Rig,
    _daemons: Vec<Running>,
}

fn start_cluster(processors: u32) -> Cluster {
    let mut rig = Rig::new();
    let dir = rig.shared("slurm").display().to_string();
    let (host, user) = (at_home(&rig, "uname -n | cut -d. -f1"), at_home(&rig, "id -un"));
    let (controller, node) = (free_port(), free_port());
    at_home(
        &rig,
        &format!("mkdir -p {dir}; cd {dir}; mkdir state spool cgroup; head -c 64 /dev/urandom > key; chmod 600 key"),
    );
    let config = format!(
        "ClusterName=pen\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={controller}\nSlurmdPort={node}\n\
         SlurmUser={user}\nSlurmdUser={user}\nAuthInfo=socket={dir}/munge\nStateSaveLocation={dir}/state\n\
         SlurmdSpoolDir={dir}/spool\nSlurmctldPidFile={dir}/controller.pid\nSlurmdPidFile={dir}/node.pid\n\
         ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true\nKillWait=5\n\
         SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nSchedulerParameters=batch_sched_delay=0,sched_interval=1\n\
         SlurmdParameters=config_overrides\nReturnToService=2\nMessageTimeout=60\n\
         NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs={processors}\nPartitionName=all Nodes=node Default=YES\n"
    );
    fs::write(format!("{dir}/slurm.conf"), config).unwrap();
    // So that the machine's own cgroups are left alone.
    fs::write(format!("{dir}/cgroup.conf"), format!("CgroupPlugin=cgroup/v1\nCgroupMountpoint={dir}/cgroup\n"))
        .unwrap();
    rig.env.insert("SLURM_CONF".into(), format!("{dir}/slurm.conf"));
    let start = |line: String, cue: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("exec /usr/sbin/{line}")]).current_dir(&dir).env_clear().envs(&rig.env);
        let mut daemon = Running::start(command);
        daemon.until_stderr(cue);
        daemon
    };
    let daemons = vec![
        start(
            format!("munged -Ff -S {dir}/munge --key-file={dir}/key --pid-file={dir}/munge.pid --seed-file={dir}/seed"),
            "work thread",
        ),
        start("slurmctld -D 1>&2".into(), "Running as primary"),
        start("slurmd -D -N node 1>&2".into(), "slurmd started"),
    ];
    rig.machine = "hpc";
    Cluster { rig, _daemons: daemons }
}

/// A gate in the laptop's project, which the cluster shares.
fn start_at_gate(rig: &Rig, turns: &[&str]) {
    let scenario = rig.scenario("s", turns);
    let dir = rig.path("box/project");
    fs::create_dir_all(&dir).unwrap();
    run_line(
        rig,
        &format!("run fake go --name s --on hpc --mode full --detach --scenario {scenario} --dir {}", dir.display()),
    )
    .ok();
    wait_for_file(&dir.join("g"));
}

const SAY_JOB: &str = r#"{ run = "echo $SLURM_JOB_ID >> jobs" }"#;

fn jobs_of_turns(rig: &Rig) -> Vec<String> {
    fs::read_to_string(rig.workdir().join("jobs")).unwrap().lines().map(str::to_owned).collect()
}

fn queued_jobs(rig: &Rig) -> String {
    at_home(rig, "squeue --noheader --states=PD,R --format=%A")
}

#[test]
#[ignore = "needs Slurm"]
fn a_turn_outlasts_the_host_inside_its_job_and_the_session_outlasts_the_job() {
    let Cluster { rig, _daemons } = &start_cluster(2);
    run_line(rig, "machine add hpc --slurm --json -- --partition=nowhere").fails(4, "unreachable");
    run_line(rig, "machine add hpc --slurm").ok();
    assert_eq!(queued_jobs(rig), "");
    let never_ending = format!("{SAY_JOB}, {{ say = 'busy' }}, {{ run = 'touch h' }}, {{ hang = {{}} }}");
    start_at_gate(rig, &[&format!("{SAY_JOB}, {}", gate("g")), &never_ending, SAY_JOB]);
    let (job, keeper) = (queued_jobs(rig), rig.keeper_of(rig.session("s")["id"].as_str().unwrap()));
    let sidecars = rig.processes().into_iter().filter(|it| it.pid == rig.wait_until("hpc", |_| true)["sidecar"]["pid"]);
    let sidecars: Vec<_> = sidecars.collect();
    rig.kill_host();
    sidecars[0].wait_for_end();
    let walk = format!("p={}; while [ $p -gt 1 ]; do ps -o args= $p; p=$(ps -o ppid= $p); done", keeper.pid);
    let ancestors = at_home(rig, &walk);
    assert!(ancestors.contains(&format!("slurmstepd: [{job}.batch]")), "{ancestors}");
    let ignored = fs::read_to_string(format!("/proc/{}/status", keeper.pid)).unwrap();
    let ignored =
        u64::from_str_radix(ignored.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap(), 16).unwrap();
    assert_eq!(ignored & 0b110, 0, "SIGINT or SIGQUIT is ignored");
    open(rig, "g");
    rig.run(&["wait", "s"]).ok();
    assert_eq!(rig.results("s")[0]["subtype"], "success");

    rig.run(&["send", "s", "two", "--detach"]).ok();
    rig.run(&["send", "s", "three", "--detach"]).ok();
    wait_for_file(&rig.workdir().join("h"));
    at_home(rig, &format!("scancel {job}"));
    keeper.wait_for_end();
    rig.wait_until("s", |session| session["turn"] == 3 && session["state"] == "idle");
    assert_eq!(prompts_in(&rig.journal("s")), ["go", "two", "three"]);
    assert_eq!(jobs_of_turns(rig), [job.clone(), job, queued_jobs(rig)]);

    rig.run(&["shutdown", "--all"]).ok();
    assert_eq!(queued_jobs(rig), "");
}

#[test]
#[ignore = "needs Slurm"]
fn an_idle_job_is_released_and_the_next_waits_in_plain_view() {
    let Cluster { rig, _daemons } = &start_cluster(1);
    run_line(rig, "machine add hpc --slurm --idle 2s").ok();
    run_with(rig, "s", &[], &["true", "true"]).ok();
    wait_for_allocation(rig, "hpc", "released");
    assert!(queued_jobs(rig).is_empty() && rig.run(&["ls"]).ok().stdout.contains("hpc (released)"));
    rig.run(&["log", "s"]).ok();
    rig.kill_host();
    wait_for_allocation(rig, "hpc", "released");

    let other = at_home(rig, "sbatch --parsable --output=/dev/null --wrap='sleep 1000'");
    at_home(rig, &format!("until squeue --noheader --states=R --jobs={other} | grep -q .; do sleep 0.1; done"));
    rig.run(&["send", "s", "again", "--detach"]).ok();
    rig.wait_until("hpc", |machine| machine["allocation"]["reason"] == "Resources");
    let listed = rig.run(&["ls"]).ok().stderr;
    assert!(listed.contains("hpc waits in the queue: Resources"), "{listed}");
    at_home(rig, &format!("scancel {other}"));
    rig.run(&["wait", "s"]).ok();
    assert_eq!(rig.results("s").len(), 2);
    rig.run(&["machine", "rm", "hpc"]).ok();
    assert_eq!(queued_jobs(rig), "");
}

#[test]
#[ignore = "needs Slurm"]
fn near_its_time_limit_the_queue_is_held_and_goes_on_in_a_new_job() {
    let Cluster { rig, _daemons } = &start_cluster(2);
    run_line(rig, "machine add hpc --slurm -- --time=60").ok();
    start_at_gate(rig, &[&format!("{SAY_JOB}, {}", gate("g")), SAY_JOB]);
    rig.run(&["send", "s", "two", "--detach"]).ok();
    let job = queued_jobs(rig);
    // Half of the limit is the most that is held back, and a new link reads the limit again.
    at_home(rig, &format!("scontrol update job={job} TimeLimit=1"));
    rig.run(&["machine", "upgrade", "hpc"]).ok();
    let mut log = rig.spawn(&["log", "s", "--follow", "--json"]);
    log.until(|event| event["hold"] == "paused");
    open(rig, "g");
    rig.wait_until("s", |session| session["turn"] == 2 && session["state"] == "idle");
    assert!(rig.results("s").iter().all(|result| result["subtype"] == "success"));
    assert_eq!(jobs_of_turns(rig), [job.clone(), queued_jobs(rig)]);
    assert_ne!(job, queued_jobs(rig));
}

#[test]
#[ignore = "needs Slurm"]
fn a_workflow_fans_out_over_jobs_up_to_the_cap() {
    let Cluster { rig, _daemons } = &start_cluster(8);
    run_line(rig, "machine add hpc --slurm --max 3").ok();
    let items: Vec<String> = (0..50).map(|item| item.to_string()).collect();
    let flow = format!(
        "version = 1\nconcurrency = 6\n[[step]]\nname = 'job'\non = 'hpc'\nfor_each = {items:?}\nrun = ['printenv', 'SLURM_JOB_ID']\n"
    );
    fs::write(rig.project().join("fan.toml"), flow).unwrap();
    let run = run_line(rig, "workflow run fan.toml --json").ok().json().pop().unwrap();
    let outputs: Vec<&Value> = run["steps"].as_array().unwrap().iter().map(|step| &step["output"]).collect();
    assert_eq!((outputs.len(), outputs.iter().map(|it| it.as_str().unwrap()).collect::<BTreeSet<_>>().len()), (50, 3));
    rig.run(&["machine", "rm", "hpc"]).ok();
    assert_eq!((queued_jobs(rig), rig.run(&["machine", "ls", "--json"]).ok().json().len()), (String::new(), 1));
}

#[test]
#[ignore = "needs Slurm and sshd"]
fn a_job_is_reached_through_the_login_node() {
    let Cluster { mut rig, _daemons } = start_cluster(1);
    let sshd = Sshd::start(&rig.path("login"), &rig.env).unwrap();
    let config = rig.env.remove("SLURM_CONF").unwrap();
    // The laptop has no Slurm.
    let stand_ins =
        ["sbatch", "squeue", "srun"].map(|name| rig.put_program(&format!("bin/{name}"), "#!/bin/sh\nexit 127"));
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", stand_ins[0].parent().unwrap().display()));
    let ssh_config = sshd.ssh_config();
    let comment = "--comment=it's $(touch owned)";
    rig.run(&[
        "machine",
        "add",
        "hpc",
        "--slurm",
        "--login",
        Sshd::DEST,
        "--ssh-config",
        ssh_config.to_str().unwrap(),
        "--",
        comment,
    ])
    .ok();
    run_with(&rig, "s", &[], &["test -n \"$SLURM_JOB_ID\" && touch ~/in-a-job"]).ok();
    assert!(sshd.home().join("in-a-job").exists());
    assert_eq!(
        at_home(&rig, &format!("SLURM_CONF={config} /usr/bin/squeue --noheader --format=%k")),
        "it's $(touch owned)"
    );
}

#[test]
#[ignore = "needs Slurm"]
fn a_pool_on_a_full_cluster_makes_room_for_itself_and_a_job_that_nobody_waits_for_leaves_the_queue() {
    let Cluster { rig, _daemons } = &start_cluster(1);
    run_line(rig, "machine add hpc --slurm --max 2").ok();
    let flow = "version = 1\n[[step]]\nname = 'job'\non = 'hpc'\nfor_each = ['a', 'b']\nrun = ['true']\n";
    fs::write(rig.project().join("fan.toml"), flow).unwrap();
    run_line(rig, "workflow run fan.toml --detach").ok();
    rig.wait_until("hpc-2", |_| true);
    run_line(rig, "machine rm hpc --json").fails(1, "in_use");
    run_line(rig, "wait fan-1").ok();
    run_line(rig, "machine rm hpc").ok();

    let other = at_home(rig, "sbatch --parsable --output=/dev/null --wrap='sleep 1000'");
    run_line(rig, "machine add hpc --slurm").ok();
    rig.spawn(&["run", "fake", "hi", "--on", "hpc"]).until_stderr("waits in the queue");
    wait_for_allocation(rig, "hpc", "released");
    assert_eq!(queued_jobs(rig), other);
}
