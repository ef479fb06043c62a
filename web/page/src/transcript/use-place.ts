import { useLayoutEffect, useRef, useState } from "preact/hooks";

const AT_END_PX = 40;
/** An item that was only partly loaded may get another key, so several are noted. */
const ANCHORS = 3;

interface Anchor {
  element: Element;
  top: number;
}

function anchorsIn(pane: HTMLElement): Anchor[] {
  const items = pane.querySelectorAll(".item");
  const paneTop = pane.getBoundingClientRect().top;
  let low = 0;
  for (let high = items.length; low < high;) {
    const middle = (low + high) >> 1;
    if ((items[middle]?.getBoundingClientRect().bottom ?? 0) <= paneTop) low = middle + 1;
    else high = middle;
  }
  const first = Array.from({ length: ANCHORS }, (_, nth) => items[low + nth] ?? []).flat();
  return first.map((element) => ({ element, top: element.getBoundingClientRect().top }));
}

/** Keeps the reader's place in a pane: at its end while that `grows`, or else at the item that is in view. */
export function usePlace(grows: boolean, startsAtEnd: boolean) {
  const pane = useRef<HTMLDivElement>(null);
  const [isAtEnd, setIsAtEnd] = useState(startsAtEnd);
  const sticks = useRef(startsAtEnd);
  const lastTop = useRef(0);
  const stick = (isOn: boolean) => setIsAtEnd((sticks.current = isOn));
  const keepAtEnd = () => {
    if (!sticks.current || !pane.current) return;
    pane.current.scrollTop = pane.current.scrollHeight;
    lastTop.current = pane.current.scrollTop;
  };
  const onScroll = () => {
    if (!pane.current) return;
    const { scrollHeight, scrollTop, clientHeight } = pane.current;
    const isNearEnd = scrollHeight - scrollTop - clientHeight < AT_END_PX;
    // The end also moves away when the content grows, and only a scroll upwards leaves it.
    if (isNearEnd || scrollTop < lastTop.current) stick(isNearEnd && grows);
    lastTop.current = scrollTop;
  };

  // A scroll's event may come after the next change of the content.
  if (sticks.current && pane.current && pane.current.scrollTop < lastTop.current - AT_END_PX) onScroll();
  const anchors = !sticks.current && pane.current ? anchorsIn(pane.current) : [];
  useLayoutEffect(() => {
    const anchor = anchors.findLast(({ element }) => element.isConnected);
    const shift = anchor ? anchor.element.getBoundingClientRect().top - anchor.top : 0;
    if (shift) pane.current?.scrollBy(0, shift);
    keepAtEnd();
  });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(keepAtEnd);
    for (const element of [pane.current, pane.current?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return { pane, isAtEnd, onScroll, stick };
}
