import { isLetter } from "../asks/attention";

export const takesText = (target: EventTarget | null): boolean =>
  target instanceof Element && target.matches("textarea, input:not([type=checkbox], [type=radio], [type=file])");

/**
 * Sends text that is typed or pasted beside the prompt's box into it. There it is kept, and presses or sets nothing.
 * Returns whether the view has a box.
 */
export function focusComposer(event: KeyboardEvent | ClipboardEvent): boolean {
  const box = document.querySelector<HTMLElement>(".composer textarea");
  // A space presses a button and scrolls, as on any page. It would open a list, for the next letters to choose from.
  const isText =
    !(event instanceof KeyboardEvent) ||
    (isLetter(event) && (event.key !== " " || event.target instanceof HTMLSelectElement));
  if (isText && !takesText(event.target)) box?.focus();
  return Boolean(box);
}
