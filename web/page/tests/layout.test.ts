import assert from "node:assert/strict";
import { test } from "node:test";
import { BOX_WIDTH, layOut } from "../src/workflows/layout";
import { seeded } from "./random";

// Browsers have it, and Node 20 doesn't.
Map.groupBy ??= <K, T>(items: Iterable<T>, keyOf: (item: T, at: number) => K) =>
  [...items].reduce(
    (groups, item, at) => groups.set(keyOf(item, at), [...(groups.get(keyOf(item, at)) ?? []), item]),
    new Map<K, T[]>(),
  );

test("there is an edge for each need, and none passes through a box", () => {
  const random = seeded(7);
  for (let round = 0; round < 100; round++) {
    const steps = Array.from({ length: 2 + random(7) }, (_, at) => {
      const needs = Array.from({ length: at }, (_, earlier) => `s${earlier}`).filter(() => random(3) === 0);
      return Array.from({ length: 1 + random(3) }, (_, item) => ({ name: `s${at}`, item: String(item), needs }));
    });
    const { boxes, edges } = layOut(steps.flat());
    const needed = steps.flatMap(([step]) => step?.needs.map((name) => `${name} ${step.name}`) ?? []);
    assert.deepEqual(edges.map(({ from, to }) => `${from} ${to}`).toSorted(), needed.toSorted());
    for (const { path } of edges) {
      let [x = 0, y = 0] = path.slice(1).split(/[ C]/).map(Number);
      for (const [, numbers = ""] of path.matchAll(/[CH]([^CH]+)/g)) {
        const [endX = 0, endY = y] = numbers.split(" ").slice(-2).map(Number);
        const meets = (box: (typeof boxes)[number]) =>
          box.left < endX &&
          x < box.left + BOX_WIDTH &&
          box.top < Math.max(y, endY) &&
          Math.min(y, endY) < box.top + box.height;
        assert.equal(boxes.find(meets), undefined, path);
        [x, y] = [endX, endY];
      }
    }
  }
});
