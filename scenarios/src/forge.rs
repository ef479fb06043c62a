//! A mock of as much of GitHub's API as the real `gh` needs here. It listens on a unix socket, which
//! `gh` is told to use for every host.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use serde_json::{Value, json};
use tokio::sync::oneshot;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub authorization: String,
    pub body: Value,
}

#[derive(Clone, Default)]
struct Requests(Arc<Mutex<Vec<Request>>>);

impl Requests {
    fn lock(&self) -> MutexGuard<'_, Vec<Request>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct MockForge {
    /// What `gh` needs besides a token.
    pub env: BTreeMap<String, String>,
    requests: Requests,
    _running: oneshot::Sender<()>,
}

impl MockForge {
    pub const PULL_REQUEST: &str = "https://github.com/farm/flock/pull/1";

    /// Keeps its socket and the config of `gh` in `dir`.
    pub fn start(dir: &Path) -> io::Result<Self> {
        let socket = dir.join("forge.sock");
        fs::create_dir_all(dir)?;
        fs::write(dir.join("config.yml"), format!("http_unix_socket: {}\n", socket.display()))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::UnixListener::bind(socket)?
        };
        let requests = Requests::default();
        let (running, stopped) = oneshot::channel();
        runtime.spawn(
            axum::serve(listener, axum::Router::new().fallback(answer).with_state(requests.clone())).into_future(),
        );
        std::thread::Builder::new().spawn(move || runtime.block_on(stopped).unwrap_or(()))?;
        let env =
            [("GH_CONFIG_DIR", &*dir.to_string_lossy()), ("GH_REPO", "farm/flock"), ("GH_NO_UPDATE_NOTIFIER", "1")];
        Ok(Self {
            env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            requests,
            _running: running,
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    /// The input of each pull request that was opened.
    pub fn pull_requests(&self) -> Vec<Value> {
        opened(&self.requests.lock())
    }
}

fn opened(requests: &[Request]) -> Vec<Value> {
    let creates =
        |request: &&Request| request.body["query"].as_str().is_some_and(|query| query.contains("createPullRequest"));
    requests.iter().filter(creates).map(|request| request.body["variables"]["input"].clone()).collect()
}

/// The head of a pull request from a fork is `OWNER:BRANCH`.
fn listed(input: &Value) -> Value {
    let fork = input["headRefName"].as_str().and_then(|head| head.split_once(':')).map(|(owner, _)| owner);
    json!({
        "number": 1, "url": MockForge::PULL_REQUEST,
        "isCrossRepository": fork.is_some(), "headRepositoryOwner": {"login": fork.unwrap_or("farm")},
    })
}

/// One answer fits every query, since `gh` reads only the fields that it asked for.
async fn answer(
    State(requests): State<Requests>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Json<Value> {
    let authorization =
        headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let mut requests = requests.lock();
    let body = serde_json::from_slice(&body).unwrap_or_default();
    let open: Vec<Value> = opened(&requests).iter().map(listed).collect();
    requests.push(Request {
        method: method.to_string(),
        path: uri.path().to_owned(),
        authorization: authorization.clone(),
        body,
    });
    if uri.path() != "/graphql" {
        return Json(json!({"login": "shepherd", "authorization": authorization}));
    }
    Json(json!({"data": {
        "repository": {
            "id": "R1", "name": "flock", "owner": {"login": "farm"}, "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": "main"}, "pullRequests": {"totalCount": open.len(), "nodes": open},
        },
        "createPullRequest": {"pullRequest": {"id": "P1", "url": MockForge::PULL_REQUEST}},
    }}))
}
