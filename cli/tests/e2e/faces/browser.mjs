// Chromium on the page, and the command line beside it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const tools = createRequire(`${process.env.TOOLS}/`);
const axe = readFileSync(tools.resolve("axe-core"), "utf8");
export const url = process.argv[2];

export const drover = (args, input = "") => execFileSync(process.env.DROVER, args, { input, encoding: "utf8", stdio: "pipe" }).trim();

const browser = await tools("playwright-core").chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
export const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, permissions: ["clipboard-read", "clipboard-write"] });
page.setDefaultTimeout(90_000);
page.on("dialog", (dialog) => dialog.accept());

const problems = [];
page.on("pageerror", (error) => problems.push(error.stack));
page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && problems.push(message.text()));
page.on("request", (request) => request.url().startsWith(url) || request.url().startsWith("data:") || problems.push(`it fetched ${request.url()}`));

export const see = (text) => page.getByText(text).first().waitFor();
export const press = (name) => page.getByRole("button", { name, exact: true }).first().click();

/** Answers the ask that has the focus, as a person does: after a look at it. */
export async function choose(key) {
  await page.locator(".ask:focus footer [aria-disabled=false]").first().waitFor();
  await page.waitForTimeout(650);
  await page.keyboard.press(key);
  await page.locator(".is-selected").waitFor();
  await page.keyboard.press("Control+Enter");
}

/** Runs in the page. */
function hiddenParts() {
  const [toast, header, dock, terminal, room] = [".toast", "main header", ".dock", ".terminal", ".transcript"].map((it) => document.querySelector(it)?.getBoundingClientRect());
  const isCovered = toast && [header, dock].some((it) => it && it.top < toast.bottom - 1 && toast.top < it.bottom - 1);
  const isCutOff = terminal && (terminal.top < room.top || terminal.bottom > room.bottom);
  return [isCovered && "a toast covers the header or the composer", isCutOff && "the terminal is cut off"].filter(Boolean);
}

/** Checks the view as it stands: wide and light, then narrow and dark. */
export async function look(name) {
  // The test's patience starts afresh with each line, so a step that hangs times out here first, and is named.
  console.log(`looking at ${name}`);
  await page.evaluate(axe);
  for (const [kind, width, colorScheme] of [["phone", 390, "dark"], ["desk", 1280, "light"]]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false, runOnly: ["wcag2a", "wcag2aa", "wcag21aa"] }));
    problems.push(...violations.map(({ id, nodes }) => `${name} on a ${kind}: ${id} at ${nodes[0].html}\n${nodes[0].failureSummary}`));
    if (await page.evaluate(() => [...document.querySelectorAll("html, main, .transcript")].some((it) => it.scrollWidth > it.clientWidth))) {
      problems.push(`${name} on a ${kind} scrolls sideways`);
    }
    problems.push(...(await page.evaluate(hiddenParts)).map((what) => `${name} on a ${kind}: ${what}`));
    if (process.env.DROVER_SCREENSHOTS) await page.screenshot({ path: `${process.env.DROVER_SCREENSHOTS}/${name}-${kind}.png`, caret: "initial" });
  }
}

export async function finish() {
  await browser.close();
  assert.deepEqual(problems, []);
}
