use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use drover_scenarios::sshd::{Sshd, new_key};

use super::*;

/// Answers one request with each of these, and hands the requests over. Returns its address too.
pub fn service(answers: Vec<(u16, String)>) -> (String, Receiver<String>) {
    let (listener, (heard, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let whole_requests = listener.incoming().filter_map(|stream| read_request(stream.unwrap()));
        for ((status, body), (request, mut stream)) in answers.into_iter().zip(whole_requests) {
            let _ = heard.send(request);
            // The test may have killed the client by now.
            let _ = write!(
                stream,
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (url, requests)
}

/// None if the client goes away before it has sent all of it.
fn read_request(stream: TcpStream) -> Option<(String, TcpStream)> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).ok().filter(|read| *read > 0)?;
    }
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).ok()?;
    Some((head + &String::from_utf8(body).unwrap(), stream.into_inner()))
}

#[test]
fn a_token_is_checked_and_without_a_keyring_kept_in_a_private_file() {
    let rig = Rig::new();
    let (url, requests) =
        service(vec![(401, TOKEN.into()), (200, r#"{"login":"shepherd"}"#.into()), (503, String::new())]);
    let add = |name, secret: &str| add_target(&rig, &[name, "--tool", "gh", "--api-url", &url], secret);
    assert!(!add("hub", TOKEN).fails(1, "forbidden").contains(TOKEN) && !rig.path("state/secrets").exists());
    let added = add("hub", &format!("\u{feff}{TOKEN}\r\n\r")).ok();
    assert_eq!(json!([added.json()[0]["identity"], added.json()[0]["kept_in"]]), json!(["shepherd", "file"]));
    assert!(added.stderr.contains("no keyring can be used"));
    assert!(
        requests
            .iter()
            .take(2)
            .all(|request| request.starts_with("GET /user ") && request.contains(&format!("Bearer {TOKEN}\r")))
    );
    assert_eq!(sh(&rig, rig.path("state/secrets"), "stat -c %a . *; cat *"), format!("700\n600\n{TOKEN}"));
    assert!(add("down", TOKEN).ok().stderr.contains("is not checked"));
    add("hub", TOKEN).fails(1, "already_exists");
    add("two", "two words").fails(2, "usage");
    for name in ["hub", "down"] {
        rig.run(&["target", "rm", name]).ok();
    }
    assert_eq!(sh(&rig, rig.path("state/secrets"), "ls"), "");
}

pub fn with_keyring(mut rig: Rig) -> Rig {
    let bus = format!("unix:path={}", rig.path("bus").display());
    rig.env.extend([
        ("DBUS_SESSION_BUS_ADDRESS".into(), bus.clone()),
        ("XDG_RUNTIME_DIR".into(), rig.path("").display().to_string()),
    ]);
    at_home(
        &rig,
        &format!(
            "dbus-daemon --session --fork --address={bus}; echo -n baa | gnome-keyring-daemon --unlock --components=secrets >/dev/null 2>&1; gnome-keyring-daemon --start --components=secrets >/dev/null 2>&1"
        ),
    );
    rig
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn with_a_secret_service_the_token_is_in_no_file() {
    let rig = with_keyring(with_stand_in("gh"));
    assert_eq!(add_target(&rig, &["hub", "--tool", "gh", "--no-check"], TOKEN).ok().json()[0]["kept_in"], "keyring");
    assert_eq!(at_home(&rig, &format!("secret-tool lookup service drover; grep -rlF -D skip {TOKEN} .. || :")), TOKEN);
    rig.run(&["rule", "allow"]).ok();
    rig.kill_host();
    start(&rig, &["gh pr list"]);
    assert_eq!((output(&rig), at_home(&rig, "cat ~/saw")), ("GH_TOKEN=[masked]".into(), format!("GH_TOKEN={TOKEN}")));
    rig.run(&["target", "rm", "hub"]).ok();
    assert_eq!(at_home(&rig, "secret-tool lookup service drover || :"), "");
}

/// curl signs the same request, and must come to the same signature.
#[test]
#[ignore = "needs curl"]
fn aws_gets_a_short_lived_key_and_never_the_one_that_is_kept() {
    let rig = with_stand_in("aws");
    let issued = "<AccessKeyId>ASIA1</AccessKeyId><SecretAccessKey>brief-secret</SecretAccessKey><SessionToken>\n brief-token\n</SessionToken>";
    let (url, requests) =
        service(["<Arn>arn:shepherd</Arn>", issued, issued, ""].map(|body| (200, body.to_owned())).into());
    let added = add_target(
        &rig,
        &["cloud", "--tool", "aws", "--api-url", &url, "--role-arn", "arn:a&b"],
        &format!("AKID:{TOKEN}"),
    );
    assert_eq!(added.ok().json()[0]["identity"], "arn:shepherd");
    rig.run(&["rule", "allow"]).ok();
    start(&rig, &["aws s3 cp a b >/dev/null; aws s3 ls"]);
    assert_eq!(output(&rig).matches("=[masked]").count(), 3);
    assert_eq!(
        at_home(&rig, "cat ~/saw"),
        "AWS_ACCESS_KEY_ID=ASIA1\nAWS_SECRET_ACCESS_KEY=brief-secret\nAWS_SESSION_TOKEN=brief-token"
    );
    let ours: Vec<String> = requests.iter().skip(1).take(2).collect();
    assert_eq!([0, 1].map(|nth| ours[nth].contains("ReadOnlyAccess")), [false, true]);
    let header = |request: &str, name: &str| {
        request
            .lines()
            .find_map(|line| line.to_lowercase().starts_with(name).then(|| line[name.len()..].to_owned()))
            .unwrap()
    };
    let (body, time, kind) =
        (ours[1].rsplit("\r\n").next().unwrap(), header(&ours[1], "x-amz-date: "), header(&ours[1], "content-type: "));
    assert!(body.starts_with("Action=AssumeRole&RoleArn=arn%3Aa%26b&"), "{body}");
    at_home(
        &rig,
        &format!(
            "curl -s --noproxy '*' --aws-sigv4 aws:amz:us-east-1:sts -u AKID:{TOKEN} -H 'X-Amz-Date: {time}' -H 'Content-Type: {kind}' -d '{body}' {url}/"
        ),
    );
    assert_eq!(header(&requests.recv().unwrap(), "authorization: "), header(&ours[1], "authorization: "));
}

#[test]
fn an_iam_command_is_refused_at_once_unless_its_target_has_a_role() {
    let rig = with_stand_in("aws");
    let (url, _) = service(Vec::new());
    for (name, role) in [("user", &[][..]), ("role", &["--role-arn", "arn:a"])] {
        let options = [&[name, "--tool", "aws", "--api-url", &url, "--no-check"], role].concat();
        add_target(&rig, &options, &format!("AKID:{TOKEN}")).ok();
    }
    start(&rig, &["DROVER_TARGET=user aws --region eu-west-1 iam list-users", "DROVER_TARGET=role aws iam list-users"]);
    assert!(output(&rig).contains("--role-arn"));
    next_turn(&rig);
    assert!(open_ask(&rig).to_string().contains("iam list-users"));
}

#[test]
#[ignore = "needs sshd"]
fn ssh_on_a_box_logs_in_with_a_key_that_stays_on_the_host() {
    let rig = Rig::on("openssh");
    let server = Sshd::start(&rig.shared("web"), &rig.env).unwrap();
    new_key(&rig.path("other")).unwrap();
    at_home(
        &rig,
        &format!(
            "ssh-keygen -q -t rsa -b 2048 -N '' -f ../rsa; cat ../rsa.pub >> $(find ../shared/web -name 'authorized_keys*'); grep -v Identit {} > ../box/keyless",
            server.ssh_config().display()
        ),
    );
    let login = format!("ssh -F ../keyless -o BatchMode=yes -o IdentityAgent=SSH_AUTH_SOCK {} echo inside", Sshd::DEST);
    rig.run(&["rule", "allow"]).ok();
    for (nth, (key, host, is_let_in)) in [
        (server.identity(), "*", true),
        (rig.path("rsa"), Sshd::DEST, true),
        (server.identity(), "another", false),
        (rig.path("other"), "*", false),
    ]
    .into_iter()
    .enumerate()
    {
        add_target(
            &rig,
            &["web", "--tool", "ssh", "--host", host],
            &std::fs::read_to_string(key).unwrap().replace('\n', "\r\n"),
        )
        .ok();
        if nth == 0 {
            start(&rig, &[login.as_str(); 4])
        } else {
            next_turn(&rig)
        }
        let said = output(&rig);
        assert!(said.ends_with(if is_let_in { "inside" } else { "(publickey)." }), "{nth}: {said}");
        rig.run(&["target", "rm", "web"]).ok();
    }
    assert_eq!(sh(&rig, rig.path("box/home"), "grep -rl -D skip --exclude-dir=bin 'PRIVATE KEY' . || :"), "");
}
