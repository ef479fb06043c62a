// Chromium on the page, and the command line beside it. The arguments are the page's address, and `phone` for one.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const tools = createRequire(`${process.env.TOOLS}/`);
const axe = readFileSync(tools.resolve("axe-core"), "utf8");
export const url = process.argv[2];
export const isPhone = process.argv[3] === "phone";
const WIDTHS = { phone: 390, desk: 1280 };

export const drover = (args, input = "") =>
  execFileSync(process.env.DROVER, args, { input, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 }).trim();
export const sh = (script, cwd) => execFileSync("sh", ["-ec", script], { cwd, encoding: "utf8" }).trim();
const jsonLines = (args) =>
  drover([...args, "--json"])
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
export const session = (name) => jsonLines(["ls"]).find((it) => it.name === name);
export const journal = (name) => jsonLines(["log", name]);
export const promptsOf = (name) =>
  journal(name)
    .filter((event) => event.type === "user" && event.prompt_id)
    .map((event) => event.message.content.at(-1).text);

/** Starts the fake agent on the first of these turns, each of which is a list of steps. Gives the session's id. */
export function startFake(name, turns, ...flags) {
  writeFileSync(`../${name}.toml`, `version = 1\n${turns.map((steps) => `[[turn]]\nsteps = [${steps}]\n`).join("")}`);
  return drover(["run", "fake", "go", "--name", name, "--scenario", `../${name}.toml`, "--detach", ...flags]);
}
export const runStep = (script) => `{ run = ${JSON.stringify(script)} }`;
export const emitStep = (event) => `{ emit = ${JSON.stringify(JSON.stringify(event))} }`;

export async function api(command, input = {}) {
  const response = await fetch(`${url}api/${command}`, { method: "POST", body: JSON.stringify(input) });
  const output = await response.json();
  assert(response.ok, JSON.stringify(output));
  return output;
}

// Chromium installs no page in a context that is private.
export const context = await tools("playwright-core").chromium.launchPersistentContext("../browser", {
  executablePath: sh("which chromium"),
  args: process.env.TRUSTED_KEY ? [`--ignore-certificate-errors-spki-list=${process.env.TRUSTED_KEY}`] : [],
  viewport: { width: WIDTHS[isPhone ? "phone" : "desk"], height: 800 },
  isMobile: isPhone,
  hasTouch: isPhone,
  permissions: ["clipboard-read", "clipboard-write"],
});
context.setDefaultTimeout(Number(process.env.DROVER_PAGE_TIMEOUT ?? 90_000));
export const [page] = context.pages();

const problems = [];
page.on("pageerror", (error) => problems.push(error.stack));
page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && problems.push(message.text()));
let ownAddress = url;
page.on(
  "request",
  (request) =>
    request.url().startsWith(ownAddress) ||
    request.url().startsWith("data:") ||
    problems.push(`it fetched ${request.url()}`),
);
export const allowRequestsTo = (start) => (ownAddress = start);

process.on("uncaughtException", async (error) => {
  console.error(
    error,
    problems,
    await page
      .locator("body")
      .innerText({ timeout: 2000 })
      .then((text) => text.slice(-3000), String),
  );
  if (process.env.DROVER_SCREENSHOTS)
    await page.screenshot({
      path: `${process.env.DROVER_SCREENSHOTS}/failed-${process.argv[1].split("/").at(-1)}.png`,
    });
  await context.close();
  process.exit(1);
});

/** The test's patience starts afresh with each line, so a step that hangs times out here first, and is named. */
export const begin = (what) => console.log(what);
export const go = (path) => page.goto(`${url}#/${path}`);
export const see = (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor();
export const seeNo = (text, within = page) => within.getByText(text).first().waitFor({ state: "detached" });
export const button = (name, within = page) => within.getByRole("button", { name, exact: true }).first();
export const press = (name, within = page) => button(name, within)[isPhone ? "tap" : "click"]();
export const follow = (name) => page.getByRole("link", { name }).first()[isPhone ? "tap" : "click"]();
export const dialog = page.getByRole("dialog");
export const box = page.getByLabel("Prompt", { exact: true });

export async function say(text) {
  await box.fill(text);
  await (isPhone ? page.locator(".composer .primary").tap() : box.press("Enter"));
}

export async function fromMenu(label) {
  await press("More");
  await press(label, dialog);
}

/** Answers the ask that has the focus, as a person does: after a look at it. */
export async function choose(key) {
  await page.locator(".ask:focus footer [aria-disabled=false]").first().waitFor();
  await page.waitForTimeout(650);
  await page.keyboard.press(key);
  await page.locator(".is-selected").waitFor();
  await page.keyboard.press("Control+Enter");
}

/** Runs in the page. */
function flaws(isNarrow) {
  const all = (selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
  const [toast, header, dock] = [".toast", "main header", ".dock"].map((it) => all(it)[0]?.getBoundingClientRect());
  const isCovered = toast && [header, dock].some((it) => it && it.top < toast.bottom - 1 && toast.top < it.bottom - 1);
  // A link in a sentence, and a line of a diff, are as high as their text. A card's link covers its card.
  const targets = all(
    "button:not(.line-number), a:not(.prose a, .empty a, .name), select, summary, label.choice, label.button, input:not(label.choice *, .unseen), textarea:not(.xterm *)",
  );
  const small = targets.filter((it) => isNarrow && Math.min(it.offsetWidth, it.offsetHeight) < 44);
  return [
    isCovered && "a toast covers the header or the composer",
    ...all("html, main, .pane, .pending, dialog")
      .filter((it) => it.scrollWidth > it.clientWidth)
      .map((it) => `${it.tagName} ${it.className} scrolls sideways`),
    ...all(".session")
      .filter((it) => it.scrollHeight > it.clientHeight)
      .map(() => "the session doesn't fit"),
    ...small.slice(0, 3).map((it) => `this is smaller than 44 px: ${it.outerHTML.slice(0, 100)}`),
    ...all(".trouble > :is(p, small), .warning")
      .filter((it) => /\s--\w|drover [a-z]+ \S/.test(it.textContent.replace("drover web", "")))
      .map((it) => `this names a flag or a command: ${it.textContent}`),
  ].filter(Boolean);
}

/** Checks the view as it stands, at both widths and in both themes. */
export async function look(name) {
  begin(`looking at ${name}`);
  await page.evaluate(axe);
  const folder = process.env.DROVER_SCREENSHOTS;
  const viewport = page.viewportSize();
  const ways = [
    ...(folder
      ? [
          ["phone", "light"],
          ["desk", "dark"],
        ]
      : []),
    ["phone", "dark"],
    ["desk", "light"],
  ];
  for (const [kind, colorScheme] of ways.filter(([device]) => !isPhone || device === "phone")) {
    await page.setViewportSize({ width: WIDTHS[kind], height: 800 });
    await page.emulateMedia({ colorScheme });
    // A program picks its own colours in a terminal.
    const { violations } = await page.evaluate(() =>
      window.axe.run({ exclude: [".xterm-rows"] }, { preload: false, runOnly: ["wcag2a", "wcag2aa", "wcag21aa"] }),
    );
    const found = [
      ...violations.map(({ id, nodes }) => `${id} at ${nodes[0].html}\n${nodes[0].failureSummary}`),
      ...(await page.evaluate(flaws, kind === "phone")),
    ];
    problems.push(...found.map((what) => `${name} on a ${kind}: ${what}`));
    if (folder) await page.screenshot({ path: `${folder}/${name}-${kind}-${colorScheme}.png`, caret: "initial" });
  }
  await page.setViewportSize(viewport);
}

export async function finish() {
  assert.deepEqual(problems, []);
  await context.close();
}
