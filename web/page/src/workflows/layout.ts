// Places a run's steps from left to right. The items of a step share one box, so an edge joins steps and not items.

import { Graph, layout } from "@dagrejs/dagre";
import type { StepView } from "../api/types";

export const BOX_WIDTH = 200;
const ROW_HEIGHT = 52;
/** A box with more items scrolls. */
const MOST_ROWS = 6.5;

export interface Layout {
  width: number;
  height: number;
  boxes: { name: string; left: number; top: number; height: number }[];
  /** An edge goes around the boxes between its ends. */
  edges: { from: string; to: string; path: string; isByItem: boolean }[];
}

export function layOut(steps: Pick<StepView, "name" | "item" | "needs">[]): Layout {
  const groups = Map.groupBy(steps, ({ name }) => name);
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 20, edgesep: 16, ranksep: 48, marginx: 3, marginy: 3 });
  for (const [name, items] of groups)
    graph.setNode(name, { width: BOX_WIDTH, height: Math.min(items.length, MOST_ROWS) * ROW_HEIGHT + 2 });
  for (const [name, [first]] of groups) first?.needs.forEach((needed) => graph.setEdge(needed, name, {}));
  layout(graph);

  const edges = graph.edges().map(({ v: from, w: to }) => {
    const earlier = new Set(groups.get(from)?.map(({ item }) => item));
    const isByItem = Boolean(groups.get(to)?.some(({ item }) => typeof item === "string" && earlier.has(item)));
    return {
      from,
      to,
      isByItem,
      path: pathOf(graph.node(from), graph.edge(from, to).points.slice(1, -1), graph.node(to)),
    };
  });
  const boxes = graph.nodes().map((name) => {
    const { x, y, height } = graph.node(name);
    return { name, left: x - BOX_WIDTH / 2, top: y - height / 2, height };
  });
  const { width, height } = graph.graph();
  return { width, height: height + 6, boxes, edges };
}

interface Point {
  x: number;
  y: number;
}

/** Every second of dagre's points is in a column of boxes, in a lane that is kept free. The edge bends only between columns. */
function pathOf(from: Point, between: Point[], to: Point): string {
  let path = `M${from.x + BOX_WIDTH / 2} ${from.y}`;
  let last = from;
  for (const next of [...between.filter((_, nth) => nth % 2 === 1), to]) {
    const bend = (last.x + next.x) / 2;
    path += `C${bend} ${last.y} ${bend} ${next.y} ${next.x - BOX_WIDTH / 2} ${next.y}`;
    if (next !== to) path += `H${next.x + BOX_WIDTH / 2}`;
    last = next;
  }
  return path;
}
