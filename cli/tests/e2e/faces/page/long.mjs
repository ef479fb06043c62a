// A session of 100,000 events, and Markdown.

import assert from "node:assert/strict";
import { begin, drover, finish, go, look, page, press, see, startFake } from "./browser.mjs";

const literal = "Run tests/**/*.ts and src/**/*.rs; 2 * 3 * 4 is a_b_c in main.rs, *.md or *.txt";
const markdown = `${literal}\n\n# Plan\n\n1. **first**\n   - *nested* \`code\`\n\n| a | b |\n|---|--:|\n| 1 \\| 2 | 3 |\n\n\`\`\`python\ndef shear(): pass\n\`\`\`\n\n> The very end.`;
// Each call is two events.
const calls = Array.from({ length: 50_000 }, (_, nth) =>
  nth === 20_000 ? '{ say = "A needle." }' : '{ read = "README" }',
);
const id = startFake("long", [`${calls}, { say = ${JSON.stringify(markdown)} }`]);
drover(["wait", id]);
await go(`sessions/${id}`);
await see("Turn 1 done");
const prose = page.locator(".prose").last();
assert.equal(await prose.locator("p").first().innerHTML(), literal);
assert.deepEqual(await prose.locator("li li em, td, .hljs-title").allInnerTexts(), ["nested", "1 | 2", "3", "shear"]);
await look("markdown");

begin("earlier events load, and the place is kept");
const items = page.locator(".item");
const pane = page.locator(".transcript");
async function scrollUp() {
  const first = await items.first().elementHandle();
  const noted = await items.nth(10).elementHandle();
  const top = await noted.evaluate((it) => {
    it.closest(".pane").scrollTop = 300;
    return it.getBoundingClientRect().top;
  });
  await page.waitForFunction((it) => document.querySelector(".item") !== it, first);
  assert(Math.abs((await noted.boundingBox()).y - top) < 2);
}
await scrollUp();
drover(["send", id, "more"]);
await page.getByText("Turn 2 done").waitFor();
assert((await page.getByText("Turn 2 done").boundingBox()).y > 800, "a new event has moved the reader");
for (let round = 0; round < 5; round++) await scrollUp();
assert((await items.count()) <= 2000);
await press("Latest ↓");
await see("Turn 2 done");

begin("a hit in the middle");
await go("search?text=needle");
await page.locator(".hit").click();
await see("A needle.", page.locator(".is-found"));
const { y } = await page.locator(".is-found").boundingBox();
assert(y > 0 && y < 800);
const loaded = await items.count();
await pane.evaluate((it) => (it.scrollTop = it.scrollHeight));
await items.nth(loaded + 100).waitFor();
await press("Latest ↓");
await see("Turn 2 done");
await finish();
