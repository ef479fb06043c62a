//! The real agents behind a company's proxy, which can't reach the ports of the agent's own machine.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::thread;

use drover_protocol::config::scenario::Scenario;

use crate::rig::Rig;

/// Passes on only what is for the mock model.
fn serve(mut client: TcpStream, model_port: u16) -> io::Result<()> {
    let mut requests = BufReader::new(client.try_clone()?);
    let mut line = String::new();
    requests.read_line(&mut line)?;
    if !line.contains(&format!("127.0.0.1:{model_port}")) {
        return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    }
    let mut model = TcpStream::connect((Ipv4Addr::LOCALHOST, model_port))?;
    if line.starts_with("CONNECT") {
        (&mut requests).lines().map_while(Result::ok).find(String::is_empty);
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        model.write_all(line.as_bytes())?;
    }
    let mut answers = model.try_clone()?;
    thread::spawn(move || io::copy(&mut answers, &mut client).and_then(|_| client.shutdown(Shutdown::Both)));
    io::copy(&mut requests, &mut model).and_then(|_| model.shutdown(Shutdown::Both))
}

fn answers_behind_a_proxy(agent: &str) {
    let scenario =
        Scenario::parse("s.toml", b"version = 1\n[[turn]]\nprompt = 'Knock.'\nsteps = [{ say = 'Through.' }]").unwrap();
    let (mut rig, mock) = Rig::with_agent(agent, "local", scenario);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (url, model_port) = (format!("http://{}", listener.local_addr().unwrap()), mock.port());
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| drop(thread::spawn(move || serve(client, model_port))))
    });
    for (name, value) in [("http_proxy", &*url), ("https_proxy", &url), ("all_proxy", &url), ("no_proxy", ".farm.test")]
    {
        rig.env.extend([name.to_owned(), name.to_uppercase()].map(|name| (name, value.to_owned())));
    }
    let events = rig.spawn_agent(agent, "s", &["Knock.", "--json"]).finish().ok().json();
    assert_eq!(events.last().unwrap()["result"], "Through.");
}

macro_rules! agents {
    ($($test:ident: $agent:literal,)*) => {
        $(#[test]
        #[ignore = "needs the pinned agents"]
        fn $test() {
            answers_behind_a_proxy($agent);
        })*
    };
}

agents! {
    claude: "claude",
    codex: "codex",
    opencode: "opencode",
    full_gemini: "gemini",
    full_qwen: "qwen",
    full_copilot: "copilot",
}
