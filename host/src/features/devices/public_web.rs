//! The process that serves the page to devices. It is a client like any other, which the host keeps running.

use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use drover_protocol::format::json;
use drover_protocol::host::{PublicWeb, ServePublicly};
use drover_protocol::wire::command::{Done, Reply};
use drover_protocol::{Code, Error, Result};
use drover_system::home::Home;
use drover_system::log::OrLog;
use drover_system::process;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::Devices;
use crate::store::Entry;
use crate::tasks;

const USUAL_PORT: u16 = 7420;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(30);

pub struct RunningServer {
    /// Dropping it ends the server.
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

/// The address as a browser gives it in `Origin`.
fn origin_of(typed: &str) -> Result<String> {
    let refusal = |message: &str| Error::new(Code::Usage, message).hint("write it like https://box.example.ts.net");
    let url = Url::parse(typed.trim()).map_err(|_| refusal("that is not a whole address"))?;
    let is_loopback = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback) {
        return Err(refusal("the address has to be https, or a device's credential would travel in the clear"));
    }
    let origin = url.origin().ascii_serialization();
    if url.as_str() != format!("{origin}/") {
        return Err(refusal("the page needs a host name or a port of its own, with nothing after it"));
    }
    Ok(origin)
}

impl Devices {
    /// Serves the address that the last host had.
    pub fn start(self: &Rc<Self>) -> Result<()> {
        if let (Some(web), Ok(mut server)) = (self.store.public_web()?, self.server.try_lock()) {
            *server = Some(RunningServer::keep(self.home.clone(), web, None));
        }
        Ok(())
    }

    /// For a host that ends. The server would start the next one.
    pub fn end_server(&self) {
        if let Ok(mut server) = self.server.try_lock() {
            *server = None;
        }
    }

    pub async fn serve_publicly(&self, ServePublicly { url, port }: ServePublicly) -> Result<PublicWeb> {
        let url = origin_of(&url)?;
        let mut server = self.server.lock().await;
        let earlier = self.store.public_web()?;
        let port = port.filter(|&port| port > 0).or(earlier.as_ref().map(|web| web.port)).unwrap_or(USUAL_PORT);
        let web = PublicWeb { url, port };
        RunningServer::end(&mut server).await;
        let entry = Entry { kind: "public_url_set", detail: &web.url, ..Entry::default() };
        let started = start_process(&self.home, &web).await;
        match started.and_then(|child| self.store.set_public_web(Some(&web), entry).map(|()| child)) {
            Ok(child) => *server = Some(RunningServer::keep(self.home.clone(), web.clone(), Some(child))),
            Err(error) => {
                *server = earlier.map(|web| RunningServer::keep(self.home.clone(), web, None));
                return Err(error);
            }
        }
        Ok(web)
    }

    pub async fn stop_serving_publicly(&self) -> Result<Done> {
        let mut server = self.server.lock().await;
        self.store.set_public_web(None, Entry { kind: "public_url_ended", ..Entry::default() })?;
        RunningServer::end(&mut server).await;
        Ok(Done {})
    }
}

impl RunningServer {
    /// Starts the process again whenever it ends.
    fn keep(home: Home, web: PublicWeb, mut child: Option<Child>) -> Self {
        let (stop, stopped) = oneshot::channel();
        let task = tasks::spawn(async move {
            let restart = async {
                let mut delay = FIRST_RETRY_DELAY;
                loop {
                    if let Some(running) = &mut child {
                        tracing::warn!("the page's public server has ended: {:?}", running.wait().await);
                        delay = FIRST_RETRY_DELAY;
                        tokio::time::sleep(delay).await;
                    }
                    child = start_process(&home, &web).await.or_log("serve the page's public address");
                    if child.is_none() {
                        tokio::time::sleep(delay).await;
                        delay = LONGEST_RETRY_DELAY.min(delay * 2);
                    }
                }
            };
            tokio::select! {
                _ = stopped => {}
                () = restart => {}
            }
            if let Some(mut running) = child {
                running.kill().await.or_log("end the page's public server");
            }
        });
        Self { stop, task }
    }

    /// Returns once its port is free.
    async fn end(server: &mut Option<Self>) {
        if let Some(Self { stop, task }) = server.take() {
            drop(stop);
            let _ = task.await;
        }
    }
}

/// Returns once it listens.
async fn start_process(home: &Home, web: &PublicWeb) -> Result<Child> {
    let failed = |cause| Error::io("start the page's public server", cause);
    let mut command = Command::new(process::own_binary().map_err(failed)?);
    command.args(["serve-devices", &web.url, &web.port.to_string()]).env("DROVER_HOME", &home.dir);
    process::end_with_parent(command.stdin(Stdio::null()).stdout(Stdio::piped()));
    let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn().map_err(failed)?;
    let mut greeting = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        BufReader::new(stdout).read_until(b'\n', &mut greeting).await.map_err(failed)?;
    }
    json::parse::<Reply>(&greeting)?.into_result::<Done>().map(|_| child)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_one_origin_with_tls() {
        assert_eq!(origin_of(" HTTPS://Pen.Example:443/\n").unwrap(), "https://pen.example");
        assert_eq!(origin_of("http://localhost:8080").unwrap(), "http://localhost:8080");
        for typed in
            ["pen.example", "pen.example:443", "http://pen.example", "https://pen.example/a", "https://a@pen.example"]
        {
            assert_eq!(origin_of(typed).unwrap_err().code, Code::Usage, "{typed}");
        }
    }
}
