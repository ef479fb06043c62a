//! The recipes for Docker and Kubernetes, with their real clients. Docker's engine is a mock. Kubernetes has its real API
//! server and no node, so the test plays the kubelet, and no link reaches a pod.

use std::fs;
use std::process::Command;

use super::{run_line, wait_for_allocation};
use crate::lanes::{at_home, heard, lane, with_repo};
use crate::rig::{Rig, Running, free_port, repository};

fn start(rig: &Rig, line: &str) -> Running {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec {line}")]).current_dir(rig.path("")).env_clear().envs(&rig.env);
    Running::start(command)
}

#[test]
#[ignore = "needs docker's client, and node"]
fn a_container_is_run_entered_and_removed() {
    let mut rig = with_repo(Rig::new());
    rig.env.insert("PATH".into(), std::env::var("PATH").unwrap());
    rig.env.insert("DOCKER_HOST".into(), format!("unix://{}", rig.path("engine.sock").display()));
    let mut engine =
        start(&rig, &format!("node {}", repository().join("cli/tests/e2e/on_demand/engine.mjs").display()));
    engine.next_line();
    run_line(&rig, "machine add pen --docker sheep:1 --idle 1s -- --memory 1g").ok();
    rig.machine = "pen";
    let dir = lane(&rig, "s", &["echo wool > fleece"]);
    let created = engine.next_json();
    assert!(
        created["Image"] == "sheep:1"
            && created["HostConfig"]["Memory"] == 1 << 30
            && created["HostConfig"]["Init"] == true,
        "{created}"
    );
    wait_for_allocation(&rig, "pen", "released");
    assert!(!dir.exists() && heard(&rig, "s").contains("next"));
    assert!(run_line(&rig, "diff s").ok().stdout.contains("+wool"));
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd"]
fn full_a_pod_is_created_watched_and_deleted() {
    let mut rig = Rig::new();
    rig.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", repository().join("target/kubernetes/bin").display()));
    let [clients, peers, api] = [(); 3].map(|()| free_port());
    at_home(&rig, "cd ..; openssl genrsa -out accounts.key; echo 'sheep,shepherd,1,system:masters' > tokens");
    let etcd = format!("http://127.0.0.1:{clients}");
    let _etcd = start(
        &rig,
        &format!(
            "etcd --listen-client-urls {etcd} --advertise-client-urls {etcd} --listen-peer-urls http://127.0.0.1:{peers} >etcd.log 2>&1"
        ),
    );
    let _api = start(
        &rig,
        &format!(
            "kube-apiserver --etcd-servers {etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {api} \
             --endpoint-reconciler-type none --cert-dir certs --token-auth-file tokens --service-account-key-file accounts.key \
             --service-account-signing-key-file accounts.key --service-account-issuer pen --disable-admission-plugins ServiceAccount >api.log 2>&1"
        ),
    );
    at_home(
        &rig,
        &format!(
            "kubectl config set-cluster pen --server https://127.0.0.1:{api} --insecure-skip-tls-verify
             kubectl config set-credentials me --token sheep; kubectl config set-context pen --cluster pen --user me; kubectl config use-context pen
             curl -fsk --noproxy '*' --retry 60 --retry-delay 1 --retry-all-errors -H 'Authorization: Bearer sheep' https://127.0.0.1:{api}/readyz
             kubectl create namespace flock"
        ),
    );
    let template =
        "apiVersion: v1\r\nkind: Pod\r\nmetadata: {name: any}\r\nspec: {containers: [{name: a, image: 'sheep:2'}]}\r\n";
    fs::write(rig.path("pod.yaml"), format!("\u{feff}{template}")).unwrap();
    fs::write(rig.path("bad.yaml"), "kind: [").unwrap();
    run_line(&rig, "machine add bad --kubernetes ../bad.yaml --json").fails(4, "unreachable");
    for (name, source, image) in [("plain", "sheep:1", "sheep:1"), ("own", "../pod.yaml", "sheep:2")] {
        run_line(&rig, &format!("machine add {name} --kubernetes {source} -- --namespace flock")).ok();
        let connecting = rig.spawn(&["machine", "connect", name, "--json"]);
        let pod = rig.wait_until(name, |_| true)["instance"].as_str().unwrap().to_owned();
        let kubectl = |words: &str| at_home(&rig, &format!("kubectl --namespace flock {words}"));
        kubectl(&format!("wait --for=create pod/{pod} --timeout=60s"));
        assert_eq!(kubectl(&format!("get pod {pod} -o jsonpath='{{.spec.containers[0].image}}'")), image);
        let report = |status: &str| {
            kubectl(&format!("patch pod {pod} --subresource=status --type=merge -p '{{\"status\":{status}}}'"))
        };
        report(r#"{"conditions":[{"type":"PodScheduled","status":"False","message":"0/3 nodes are available"}]}"#);
        rig.wait_until(name, |machine| machine["allocation"]["reason"] == "0/3 nodes are available");
        report(r#"{"phase":"Running"}"#);
        assert!(connecting.finish().fails(4, "unreachable").contains("does not have a host assigned"));
        run_line(&rig, &format!("machine release {name} --force")).ok();
        assert_eq!(kubectl("get pods -o name"), "");
    }
}
