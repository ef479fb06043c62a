// A terminal agent on a box, a shell in its folder, and a port of that box.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import {
  begin,
  context,
  dialog,
  drover,
  finish,
  follow,
  fromMenu,
  go,
  look,
  page,
  press,
  see,
  startFake,
} from "./browser.mjs";

const rows = page.locator(".xterm-rows").filter({ visible: true });
const enter = (line) => page.keyboard.type(`${line}\n`);
/** The emulator replaces its spans whenever it draws, so one is found and measured in a single step. */
async function spanOf(text) {
  const measured = await page.waitForFunction((wanted) => {
    const span = [...document.querySelectorAll(".xterm-rows span")].find((it) => it.textContent.includes(wanted));
    return span && { ...span.getBoundingClientRect().toJSON(), colour: getComputedStyle(span).color };
  }, text);
  return measured.jsonValue();
}
async function sizeFits(mark) {
  await enter(`echo ${mark} $(stty size)`);
  await see(new RegExp(`^${mark} \\d`), rows);
  const [height, width] = new RegExp(`^${mark}\\s(\\d+)\\s(\\d+)`, "m")
    .exec(await rows.innerText())
    .slice(1)
    .map(Number);
  const [screen, room] = await Promise.all([rows, page.locator(".terminal-room")].map((it) => it.boundingBox()));
  assert.equal(height, await rows.locator("> div").count());
  assert(
    screen.width <= room.width &&
      screen.width > room.width - 40 &&
      screen.height <= room.height &&
      screen.height > room.height - 25,
  );
  return width;
}

await go(`sessions/${drover(["run", "shell", "--name", "console", "--on", "box", "--detach"])}`);
await see(/[$#]/, rows);
await page.locator(".terminal-room").click();
const wide = await sizeFits("wide");

begin("colours, under the content security policy");
await enter(String.raw`printf '\033[31m%s\033[38;2;1;200;3m%s\033[m\n' $((6 * 7))sheep $((6 * 9))cows`);
const colourOf = async (text) => (await spanOf(text)).colour;
assert.deepEqual([await colourOf("42sheep"), await colourOf("54cows")], ["rgb(240, 120, 112)", "rgb(1, 200, 3)"]);

begin("scrollback, also after a reload, and a selection");
await enter("seq 200; echo $((6 * 8))goats");
await see("48goats", rows);
await page.reload();
await see("48goats", rows);
await look("terminal");
await page.locator(".terminal-room").click();
for (let pages = 0; pages < 10; pages++) await page.keyboard.press("Shift+PageUp");
await page.evaluate(() => new Promise(requestAnimationFrame));
const word = await spanOf("42sheep");
await page.mouse.dblclick(word.x + 5, word.y + 5);
await page.keyboard.press("Control+c");
assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "42sheep54cows");

begin("keys and the mouse");
await enter(String.raw`clear; printf '\033[?1000h\033[?1006h%s\n' $((5 * 5))lambs; cat -v`);
await see("25lambs", rows);
for (const key of ["F5", "Control+ArrowRight", "Alt+b", "Shift+Tab", "Insert"]) await page.keyboard.press(key);
await page.locator(".terminal-room").click({ position: { x: 2, y: 2 } });
await see("^[[15~^[[1;5C^[b^[[Z^[[2~^[[<0;1;1M", rows);

begin("a phone's keys");
await page.setViewportSize({ width: 390, height: 800 });
await page.keyboard.press("Enter");
for (const key of ["Esc", "Up", "Left"]) await press(key);
await see("^[^[[A^[[D", rows);
for (const key of ["Ctrl", "Right"]) await press(key);
await see("^[[D^[[1;5C", rows);
await press("Ctrl");
await page.keyboard.press("c");
await see("^C", rows);
await enter(String.raw`printf '\033[?1000l'; clear`);
assert((await sizeFits("narrow")) < wide / 2);
await page.setViewportSize({ width: 1280, height: 800 });

begin("the reason for its state");
await fromMenu("Why this state?");
await see("idle The rule prompt decides that", dialog);
await look("why");
await press("Close", dialog);
await page.locator(".terminal-room").click();

begin("its last screen");
await enter("echo $((7 * 7))rams; exit");
await see("Its program has ended");
await page.reload();
await see("49rams", rows);
await look("terminal-ended");
await press("Start it again");
await see("Shift+Esc leaves");

begin("a shell, which goes on behind another tab");
const server = createServer((request, response) => response.end(`served ${request.url}`)).listen(0, "127.0.0.1");
await once(server, "listening");
const { port } = server.address();
await go(`sessions/${startFake("s", [`{ say = "It runs at http://localhost:${port}/pens now." }`], "--on", "box")}`);
await follow("Shell");
await see(/[$#]/, rows);
await enter("kept=$((9 * 9)); echo set$kept");
await see("set81", rows);
await follow("Chat");
await follow("Shell");
await page.locator(".xterm.focus").waitFor();
await enter("echo ${kept}ewes");
await see("81ewes", rows);

begin("a port");
await follow("Chat");
const [opened] = await Promise.all([context.waitForEvent("page"), follow(`localhost:${port}`)]);
await see("served /pens", opened);
// The box's server has the same port here, so the forward has another.
assert.notEqual(new URL(opened.url()).port, String(port));
await look("port");
await press("Stop forwarding");
await see(`Open port ${port}`);
server.close();
server.closeAllConnections();
await finish();
