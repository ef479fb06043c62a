// Times keys in the page's prompt box. Its arguments are the addresses of a short session and a long one.
// It prints a JSON line for each measure: its name, and the microseconds of the browser's main thread for a key in each.

import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

const ROUNDS = 10;
const KEYS_A_ROUND = 20;
const GAP_MS = 50;
const PAGES_BACK = 20;

const { chromium } = createRequire(new URL("../target/web/node_modules/", import.meta.url))("playwright-core");
const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
});

/** @param {string} address */
async function open(address) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(address);
  await page.getByText("Turn 1 done").waitFor();
  const devTools = await page.context().newCDPSession(page);
  await devTools.send("Performance.enable");
  /** @returns {Promise<number>} */
  const busySeconds = async () => {
    /** @type {{ metrics: { name: string, value: number }[] }} */
    const { metrics } = await devTools.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN;
  };
  return { page, busySeconds };
}

/** @param {Awaited<ReturnType<typeof open>>} tab */
async function keyCostUs({ page, busySeconds }) {
  await page.getByLabel("Prompt", { exact: true }).fill("");
  const before = await busySeconds();
  await page.keyboard.type("a".repeat(KEYS_A_ROUND), { delay: GAP_MS });
  return (((await busySeconds()) - before) * 1e6) / KEYS_A_ROUND;
}

const short = await open(process.argv[2] ?? "");
const long = await open(process.argv[3] ?? "");

/** @param {string} measure */
async function report(measure) {
  /** @type {[number[], number[]]} */
  const costs = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    costs[0].push(await keyCostUs(short));
    costs[1].push(await keyCostUs(long));
  }
  console.log(JSON.stringify([measure, ...costs.map((all) => all.toSorted((one, other) => one - other)[ROUNDS / 2])]));
}

await report("a letter on the page");
for (let loaded = 0; loaded < PAGES_BACK; loaded++) {
  const first = await long.page.locator(".item").first().elementHandle();
  await long.page.evaluate('document.querySelector(".transcript").scrollTop = 0');
  await long.page.waitForFunction((/** @type {Element} */ it) => document.querySelector(".item") !== it, first);
}
await report("the same, 20,000 events back");
await browser.close();
