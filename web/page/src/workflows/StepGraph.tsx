import { useMemo } from "preact/hooks";
import type { StepView } from "../api/types";
import { Button } from "../parts/Button";
import { LivePill } from "../parts/LivePill";
import { Pill } from "../parts/Pill";
import { BOX_WIDTH, layOut } from "./layout";
import { labelOf } from "./steps";

/** `chosen` and `choose` name a step by its place in `steps`. */
export function StepGraph({ steps, chosen, choose }: { steps: StepView[]; chosen: number; choose(at: number): void }) {
  const { width, height, boxes, edges } = useMemo(() => layOut(steps), [steps.map(labelOf).join("\n")]);
  const groups = Map.groupBy(steps.entries(), ([, step]) => step.name);
  return (
    <>
      <div class="scroller">
        <div class="graph" style={{ width: `${width}px`, height: `${height}px` }}>
          <svg width={width} height={height} aria-hidden="true">
            {edges.map(({ from, to, path, isByItem }) => (
              <path
                key={`${from} ${to}`}
                d={path}
                data-from={from}
                data-to={to}
                class={isByItem ? "is-by-item" : undefined}
              />
            ))}
          </svg>
          {boxes.map(({ name, ...box }) => (
            <div
              key={name}
              class="step"
              data-name={name}
              style={{ left: `${box.left}px`, top: `${box.top}px`, height: `${box.height}px`, width: `${BOX_WIDTH}px` }}
            >
              {groups.get(name)?.map(([at, step]) => (
                <Button key={at} aria-pressed={at === chosen} onPress={() => choose(at)}>
                  <strong>{labelOf(step)}</strong>
                  <span>
                    {step.state === "running" ? <LivePill state={step.state} /> : <Pill state={step.state} />}
                    <span class="quiet"> · {step.kind}</span>
                  </span>
                </Button>
              ))}
            </div>
          ))}
        </div>
      </div>
      {edges.some(({ isByItem }) => isByItem) && (
        <p class="quiet">Along a dashed line, an item waits only for the item of the same name, where there is one.</p>
      )}
    </>
  );
}
