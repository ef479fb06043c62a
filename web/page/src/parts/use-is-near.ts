import { useEffect, useRef, useState } from "preact/hooks";

/** Whether the element that gets the ref is in or near the part of its pane that shows. */
export function useIsNear<E extends Element>() {
  const ref = useRef<E>(null);
  const [isNear, setIsNear] = useState(false);
  useEffect(() => {
    if (!ref.current) return undefined;
    const options = { root: ref.current.closest(".pane, main"), rootMargin: "800px" };
    const observer = new IntersectionObserver((entries) => setIsNear(Boolean(entries.at(-1)?.isIntersecting)), options);
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return { ref, isNear };
}
