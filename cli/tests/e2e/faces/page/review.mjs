// The review shows every change rightly, and only what it has shown lands.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import {
  begin,
  dialog,
  drover,
  finish,
  follow,
  fromMenu,
  go,
  look,
  page,
  press,
  promptsOf,
  runStep,
  see,
  seeNo,
  session,
  sh,
  startFake,
} from "./browser.mjs";

const checks = `while [ -e '${process.cwd()}/../hold' ]; do sleep 0.05; done; [ ! -e broken ] || { seq -f 'check %g' 60; exit 1; }`;
sh("mkdir .drover; echo gone > old; seq 30 > moved");
writeFileSync(".drover/project.toml", `version = 1\nchecks = [${JSON.stringify(checks)}]\n`);
sh("git add .; git commit -qm More");
drover(["trust"]);
const work = `mkdir -p src/deep; git mv moved src/deep/renamed; sed -i s/^7$/seven/ src/deep/renamed; chmod +x README; rm old; ln -s list link
  echo 'fn main() { let text = "<b>"; }' > src/main.rs; echo bonjour > 'résumé 日本.txt'; printf '\\0\\1' > blob; sed -i s/^12$/twelve/ list`;
const id = startFake("s", [runStep(work)], "--lane", "--mode", "full");
drover(["wait", "s"]);
const { dir } = session("s");
const file = (path) => page.getByRole("region", { name: path, exact: true });
const head = async (path) => (await file(path).locator(".file-name").innerText()).replaceAll(/\s+/g, " ");

begin("each kind of change");
await go(`sessions/${id}/changes`);
const paths = ["README", "blob", "link", "old", "résumé 日本.txt", "src/deep/renamed"];
assert.deepEqual(await Promise.all(paths.map(head)), [
  "README was a plain file, is executable",
  "blob new",
  "link new a link +1",
  "old deleted −1",
  "résumé 日本.txt new +1",
  "moved → src/deep/renamed renamed +1 −1",
]);
await see("twelve");
await look("review");
await press("main.rs");
await file("src/main.rs").locator(".hljs-keyword").getByText("fn").waitFor();
await see("seven", file("src/deep/renamed"));
await press("Side by side");
const [removed, added] = await Promise.all(
  ["removed", "added"].map((kind) => file("list").locator(`.is-split .diff-line.is-${kind}`).boundingBox()),
);
assert(removed.y === added.y && removed.x < added.x);

begin("it follows the lane, and a comment follows its line");
await press("Comment on line 12", file("list"));
await page.keyboard.type("Why word?");
for (let left = 0; left < 5; left++) await page.keyboard.press("ArrowLeft");
sh("sed -i '1i zero' list", dir);
await page.getByLabel("Comment on list:13").waitFor();
await page.keyboard.type("a ");
await look("review-split");
await page.reload();
await see("zero", file("list"));
await press("Send 1 comment");
await see("Turn 2 done");
assert.match(promptsOf("s")[1], /list:13\n> twelve\nWhy a word\?$/);

begin("a change that was never shown");
await follow("Changes");
await see("zero");
await press("Land");
await dialog.getByLabel("Commit message").fill("Shear them");
sh("touch unseen", dir);
await press("Land", dialog);
await see("the lane has changed since it was reviewed");
assert.equal(sh("git log -1 --format=%s"), "More");

begin("a failed check");
sh("mv unseen broken", dir);
await file("broken").waitFor();
await press("Land");
await press("Land", dialog);
const output = page.locator(".pending .output");
await see("check 60", output);
await look("check-failed");
await output.hover();
await page.mouse.wheel(0, -5000);
await page.waitForFunction(() => document.querySelector(".pending .output").scrollTop === 0);
assert.match(await output.innerText(), /^check 1$/m);
assert((await output.boundingBox()).y > 0);

begin("Remove says what goes");
await fromMenu("Remove…");
await see(/Its lane agent\/s-1 on local goes/, dialog);
await see(/Not in main: README, blob/, dialog);
await look("remove");
await press("Remove", dialog);
await press("Remove anyway…");
await press("Remove anyway", dialog);
await follow("Archive");
await see("agent/s-1");
await look("archive");
await press("Restore");

begin("a reload during a landing");
await follow("Changes");
await file("broken").waitFor();
sh("rm broken", dir);
await file("broken").waitFor({ state: "detached" });
sh("touch ../hold");
await press("Land");
await press("Land", dialog);
await see("checking s");
await page.reload();
await see("checking s");
sh("rm ../hold");
await see("Landed in main.");
assert.equal(sh("git log -1 --skip=1 --format=%s"), "Shear them");
assert(existsSync("résumé 日本.txt") && !existsSync("unseen"));

begin("files past 1,500 lines and 8 MiB");
sh(
  'for name in a b; do seq -f "$name %g of a line that is long enough to fill a file in no time at all" 70000 > $name.log; done',
  dir,
);
await see("a 1 of a line");
await press("b.log");
await see("b 1 of a line");
await page.locator(".files").evaluate((pane) => pane.scrollTo(0, pane.scrollHeight));
await see("b 70000 of a line");

begin("a lane is discarded");
drover(["rm", "s", "--force"]);
await follow("the archive");
await press("Discard…");
await press("Discard", dialog);
await seeNo("agent/s-1");
await finish();
