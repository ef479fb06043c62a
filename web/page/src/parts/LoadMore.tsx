import { useEffect } from "preact/hooks";
import { Button } from "./Button";
import { useIsNear } from "./use-is-near";

/** Presses itself when it is scrolled near. Give it a new `key` after each load. */
export function LoadMore({ label, load }: { label: string; load(): unknown }) {
  const { ref, isNear } = useIsNear<HTMLDivElement>();
  useEffect(() => {
    if (isNear) load();
  }, [isNear]);
  return (
    <div class="load-more" ref={ref}>
      <Button onPress={load}>{label}</Button>
    </div>
  );
}
