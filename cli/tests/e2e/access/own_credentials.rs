//! The user has a credential of their own for each tool. No command that is audited as a target's may use it.

use drover_scenarios::sshd::{Sshd, new_key};

use super::credentials::service;
use super::*;

const REFUSAL: &str = "own credential";

/// Runs each script in a turn of its own, under a rule that allows it, and returns what each printed.
fn outputs(rig: &Rig, scripts: &[&str]) -> Vec<String> {
    rig.run(&["rule", "allow"]).ok();
    start(rig, scripts);
    let later = scripts[1..].iter().map(|_| {
        next_turn(rig);
        output(rig)
    });
    [output(rig)].into_iter().chain(later).collect()
}

#[test]
#[ignore = "needs aws"]
fn aws_signs_with_the_lent_key_or_not_at_all() {
    let mut rig = Rig::new();
    let issued = "<AccessKeyId>ASIALENT</AccessKeyId><SecretAccessKey>brief-secret</SecretAccessKey><SessionToken>brief-token</SessionToken>";
    let identity = "<GetCallerIdentityResponse><GetCallerIdentityResult/></GetCallerIdentityResponse>";
    let (sts, _) = service(vec![(200, issued.to_owned()); 8]);
    let (endpoint, requests) = service(vec![(200, identity.to_owned()); 8]);
    let ask = format!("sts get-caller-identity --endpoint-url {endpoint}");
    rig.env.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
    at_home(
        &rig,
        &format!(
            r"mkdir -p ~/.aws/cli; cd ~/.aws
            printf '[default]\nregion = eu-north-1\n[profile prod]\nregion = eu-west-3\n' >config
            printf '[prod]\naws_access_key_id = AKIAOWN\naws_secret_access_key = own\n' >credentials
            printf '[toplevel]\nme = !aws {ask} --profile prod\n' >cli/alias"
        ),
    );
    add_target(&rig, &["dev", "--tool", "aws", "--api-url", &sts, "--no-check"], &format!("AKID:{TOKEN}")).ok();
    let cases = [
        (format!("aws --profile prod {ask}"), REFUSAL),
        (format!("aws {ask} --prof=prod"), REFUSAL),
        ("aws me".to_owned(), "Unable to locate credentials"),
        (format!("drover-with dev aws --profile prod {ask}"), "Unable to locate credentials"),
        (format!("AWS_PROFILE=prod AWS_SECURITY_TOKEN=own-token aws {ask} && echo signed"), "signed"),
    ];
    let said = outputs(&rig, &cases.each_ref().map(|(script, _)| script.as_str()));
    let requests: Vec<String> = requests.try_iter().collect();
    let [request] = &requests[..] else { panic!("{requests:#?}\n{said:#?}") };
    assert!(["Credential=ASIALENT/", "/eu-west-3/", "brief-token"].iter().all(|it| request.contains(it)), "{request}");
    assert!(cases.iter().zip(&said).all(|((_, expected), said)| said.contains(expected)), "{said:#?}");
}

#[test]
#[ignore = "needs gh"]
fn gh_sends_no_stored_login_to_any_host() {
    let mut rig = Rig::new();
    let forge = MockForge::start(&rig.path("forge")).unwrap();
    rig.env.extend(forge.env.clone());
    let logins = ["github.com", "git.farm.test"].map(|host| format!("{host}:\n  user: me\n  oauth_token: my-own\n"));
    std::fs::write(rig.path("forge/hosts.yml"), logins.concat()).unwrap();
    add_target(&rig, &["hub", "--tool", "gh", "--no-check"], TOKEN).ok();
    let enterprise = ["work", "--tool", "gh", "--no-check", "--api-url", "https://git.farm.test/api/v3"];
    add_target(&rig, &enterprise, "lent-for-work").ok();
    let script = "export DROVER_TARGET=hub; gh api user; gh api user --hostname git.farm.test
        GH_HOST=git.farm.test GITHUB_ENTERPRISE_TOKEN=my-own gh api user
        export DROVER_TARGET=work; gh api user --hostname git.farm.test; gh api user
        gh api user -H 'Authorization: token my-own'";
    let said = outputs(&rig, &[script]).remove(0);
    let sent: Vec<String> = forge.requests().iter().map(|it| it.authorization.replace("token ", "")).collect();
    let none = "drover-lent-no-token-for-this-host";
    assert_eq!(sent, [TOKEN, none, none, "lent-for-work", none], "{said}");
    assert!(said.contains(REFUSAL), "{said}");
}

#[test]
#[ignore = "needs sshd"]
fn ssh_logs_in_with_the_lent_key_though_the_config_names_another() {
    let rig = Rig::new();
    let server = Sshd::start(&rig.path("web"), &rig.env).unwrap();
    new_key(&rig.path("lent")).unwrap();
    at_home(&rig, "cat ../lent.pub >> $(find ../web -name 'authorized_keys*')");
    let key = std::fs::read_to_string(rig.path("lent")).unwrap();
    add_target(&rig, &["web", "--tool", "ssh"], &key).ok();
    let ssh = format!("ssh -v -F {} -o BatchMode=yes", server.ssh_config().display());
    let accepted = format!("{} true 2>&1 | grep 'Server accepts key\\|{REFUSAL}'", Sshd::DEST);
    let own = server.identity().display().to_string();
    let scripts = [
        format!("{ssh} {accepted}"),
        format!("{ssh} -o IdentityAgent=none {accepted}"),
        format!("{ssh} -i {own} {accepted}"),
        format!("{ssh} -o 'IdentityFile {own}' {accepted}"),
        format!("{ssh} {} echo -i 2>/dev/null", Sshd::DEST),
    ];
    let said = outputs(&rig, &scripts.each_ref().map(String::as_str));
    let lent = at_home(&rig, "ssh-keygen -lf ../lent.pub | cut -d ' ' -f 2");
    let expected = [&*lent, &lent, REFUSAL, REFUSAL, "-i"];
    assert!(expected.iter().zip(&said).all(|(expected, said)| said.contains(expected)), "{said:#?}");
}

#[test]
fn a_login_shell_whose_profile_sets_a_new_path_still_meets_the_shim() {
    let mut rig = with_stand_in("gh");
    at_home(&rig, &format!("echo PATH={} > ~/.profile; echo OWN=read > ~/own", rig.env["PATH"]));
    rig.env.insert("BASH_ENV".into(), rig.path("home/own").display().to_string());
    add_target(&rig, &["dev", "--tool", "gh", "--no-check"], TOKEN).ok();
    let output = outputs(&rig, &["bash -lc 'echo $OWN; gh pr list'"]).remove(0);
    assert!(output.starts_with("read\nGH_TOKEN="), "{output}");
}
