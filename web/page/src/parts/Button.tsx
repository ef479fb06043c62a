import type { ButtonHTMLAttributes } from "preact";
import { useRef, useState } from "preact/hooks";

interface Props extends Omit<ButtonHTMLAttributes<HTMLButtonElement>, "onClick" | "role"> {
  /** If it returns a promise, clicks are ignored until that has settled. */
  onPress(): unknown;
}

/** The second click of a double click does nothing, since by then another button may have taken this place. */
export function Button({ onPress, ...rest }: Props) {
  const isBusy = useRef(false);
  const [showsBusy, setShowsBusy] = useState(false);
  const onClick = async (event: MouseEvent) => {
    if (event.detail > 1 || isBusy.current) return;
    const work = onPress();
    if (!(work instanceof Promise)) return;
    setShowsBusy((isBusy.current = true));
    await work.finally(() => setShowsBusy((isBusy.current = false)));
  };
  return <button type="button" {...rest} aria-busy={showsBusy || undefined} onClick={onClick} />;
}
