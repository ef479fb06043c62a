// As much of Docker's engine as `run`, `ps`, `exec` and `rm` use. A container is a home folder. It prints each request to create one.

import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { json } from "node:stream/consumers";

const containers = new Map();
const commands = new Map();
const homeOf = (name) => resolve("containers", name);

function endProcessesOf(name) {
  for (const pid of readdirSync("/proc").filter(Number)) {
    try {
      if (readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(`CONTAINER=${homeOf(name)}`))
        process.kill(Number(pid), "SIGKILL");
    } catch {
      // It has ended.
    }
  }
}

async function answer(request) {
  const url = new URL(request.url.replace(/^\/v[\d.]+/, ""), "http://engine");
  const [, kind, name, action] = url.pathname.split("/");
  if (kind === "_ping") return [200, "OK"];
  if (kind === "exec") return [200, { ExitCode: 0 }];
  if (name === "json") {
    const [pattern] = Object.keys(JSON.parse(url.searchParams.get("filters")).name);
    const found = [...containers].filter(([id]) => new RegExp(pattern).test(id));
    return [200, found.map(([Id, State]) => ({ Id, State, Names: [`/${Id}`] }))];
  }
  if (name === "create") {
    const Id = url.searchParams.get("name");
    console.log(JSON.stringify(await json(request)));
    mkdirSync(homeOf(Id), { recursive: true });
    containers.set(Id, "created");
    return [201, { Id }];
  }
  if (!containers.has(name)) return [404, { message: "no such container" }];
  if (action === "start") containers.set(name, "running");
  if (action === "exec") commands.set(name, (await json(request)).Cmd);
  if (request.method === "DELETE") {
    containers.delete(name);
    endProcessesOf(name);
    rmSync(homeOf(name), { recursive: true, maxRetries: 5 });
  }
  return [200, { Id: name, State: { Running: true }, Config: {} }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request);
  response.writeHead(status, { "api-version": "1.44", "content-type": "application/json" }).end(JSON.stringify(body));
});
server.on("upgrade", (request, socket, head) => {
  const name = request.url.split("/").at(-2);
  const [program, ...args] = commands.get(name);
  const env = { ...process.env, HOME: homeOf(name), CONTAINER: homeOf(name), DROVER_HOME: undefined };
  const child = spawn(program, args, { cwd: homeOf(name), env, stdio: ["pipe", "pipe", "ignore"] });
  socket.write("HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n");
  child.stdin.on("error", () => socket.destroy()).write(head.subarray(Number(request.headers["content-length"])));
  socket.on("error", () => child.stdin.end()).pipe(child.stdin);
  child.stdout.on("data", (data) => {
    const header = Buffer.from([1, 0, 0, 0, 0, 0, 0, 0]);
    header.writeUInt32BE(data.length, 4);
    socket.write(Buffer.concat([header, data]));
  });
  child.on("exit", () => socket.end());
});
server.listen("engine.sock", () => console.log("listening"));
