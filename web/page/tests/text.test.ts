import assert from "node:assert/strict";
import { test } from "node:test";
import { age, count, duration, totalCost, turnCost } from "../src/text/figures";
import { readNotice, withoutCommands } from "../src/text/hints";

test("figures are rounded as in the command line", () => {
  assert.deepEqual([250, 350, 1750, 59_990, 89_999, 5_399_000].map(duration), [
    "0.2s",
    "0.3s",
    "1.8s",
    "60.0s",
    "1m29s",
    "1h29m",
  ]);
  assert.deepEqual([1234, 9999, 10_250, 1_500_000].map(count), ["1234", "9999", "10.2k", "1500.0k"]);
  assert.deepEqual([59_999, 119_000, 7_199_000, 86_400_000].map(age), ["now", "1m", "1h", "1d"]);
  assert.deepEqual([turnCost(0.000_42), totalCost(0.004), totalCost(0.125)], ["$0.0004", "<$0.01", "$0.12"]);
});

test("a hint keeps what needs no command line", () => {
  assert.equal(withoutCommands("main is untouched; add --settle to hand them over"), "main is untouched");
  assert.equal(withoutCommands("drover agent login claude --on gpu"), "");
  assert.equal(withoutCommands("use a well-kept name"), "use a well-kept name");
  assert.deepEqual(readNotice("warning: it is late\n  hint: with --squash, it lands"), {
    message: "it is late",
    hint: "",
  });
});
