use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use crate::rig::Rig;

fn reaches_a_server(place: &str) {
    let rig = Rig::on(place);
    rig.start_fake("s", "ask", &[]);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut forward = rig.spawn(&["forward", "s", &server.local_addr().unwrap().port().to_string(), "--json"]);
    let address = forward.next_json()["address"].as_str().unwrap().to_owned();
    let sent: Vec<u8> = (0..1_500_000_u32).map(|at| (at % 251) as u8).collect();
    // One that says nothing holds no other up.
    let _quiet = (TcpStream::connect(&address).unwrap(), server.accept().unwrap());
    let mut near = TcpStream::connect(&address).unwrap();
    let (mut far, _) = server.accept().unwrap();
    let echo = std::thread::spawn(move || {
        let mut heard = Vec::new();
        far.read_to_end(&mut heard).unwrap();
        far.write_all(&heard).unwrap();
    });
    near.write_all(&sent).unwrap();
    near.shutdown(Shutdown::Write).unwrap();
    let mut echoed = Vec::new();
    near.read_to_end(&mut echoed).unwrap();
    echo.join().unwrap();
    assert!(echoed == sent);

    // Closing is not enough: a child of another test holds the socket too, between its fork and its exec.
    rustix::net::shutdown(&server, rustix::net::Shutdown::Both).unwrap();
    assert_eq!(TcpStream::connect(&address).unwrap().read(&mut [0]).unwrap(), 0);
    forward.until_stderr("Connection refused");
}

#[test]
fn locally() {
    reaches_a_server("local");
}

#[test]
#[ignore = "needs sshd"]
fn over_every_kind_of_link() {
    ["openssh", "russh", "via"].into_iter().for_each(reaches_a_server);
}
