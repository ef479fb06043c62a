// The box in which a prompt is written, with its attachments.

import { toast } from "../api.js";
import { isLetter } from "../attention.js";
import { h, redraw } from "../dom.js";
import { button } from "../parts.js";

const MOST_BYTES = 20 << 20;

/** @type {Map<string, { text: string, attachments: Attachment[] }>} What is unsent stays while the page does. */
const drafts = new Map();

/** @param {EventTarget | null} target */
export const takesText = (target) => target instanceof Element && target.matches("textarea, input:not([type=checkbox], [type=radio], [type=file])");

/**
 * Sends text that is typed or pasted beside the box into it. There it is kept, and presses or sets nothing.
 * Returns whether the view has a box.
 * @param {KeyboardEvent | ClipboardEvent} event
 */
export function focusComposer(event) {
  const box = document.querySelector(".composer textarea");
  if (!(box instanceof HTMLElement)) return false;
  // A space presses a button and scrolls, as on any page. It would open a list, for the next letters to choose from.
  const isText = !(event instanceof KeyboardEvent) || (isLetter(event) && (event.key !== " " || event.target instanceof HTMLSelectElement));
  if (isText && !takesText(event.target)) box.focus();
  return true;
}

/**
 * @param {File} file
 * @param {boolean} acceptsImages Otherwise an image goes as a file.
 * @returns {Promise<Attachment>}
 */
function read(file, acceptsImages) {
  return new Promise((resolve, reject) => {
    const [reader, isImage] = [new FileReader(), acceptsImages && /^image\/(png|jpeg|gif|webp)$/.test(file.type)];
    reader.addEventListener("error", reject);
    reader.addEventListener("load", () => resolve({ name: file.name, data: String(reader.result).split(",")[1] ?? "", image_type: isImage ? file.type : undefined }));
    reader.readAsDataURL(file);
  });
}

/**
 * @param {string} name
 * @param {{ label: string, flags: Record<string, boolean>, maySteer?: boolean, mayBeEmpty?: boolean, more?: Child,
 *   send(words: { text: string, attachments: Attachment[] }, now: boolean): Promise<unknown> }} options
 *   `send` gives undefined if it failed, and the draft then stays.
 */
export function composer(name, { label, flags, maySteer, mayBeEmpty, more, send }) {
  const draft = drafts.get(name) ?? { text: "", attachments: [] };
  drafts.set(name, draft);
  const submit = async (now = false) => {
    const words = { ...draft };
    if (!mayBeEmpty && !words.text.trim() && words.attachments.length === 0) return;
    Object.assign(draft, { text: "", attachments: [] });
    redraw();
    if ((await send(words, now)) === undefined) {
      Object.assign(draft, { text: words.text + draft.text, attachments: [...words.attachments, ...draft.attachments] });
    }
    redraw();
  };
  const attach = async (/** @type {FileList | null | undefined} */ files) => {
    const { small = [], large = [] } = Object.groupBy(files ?? [], (file) => (file.size > MOST_BYTES ? "large" : "small"));
    large.forEach((file) => toast(`${file.name} is larger than 20 MiB`, { code: "too_large", message: "", hint: "put it in the session's folder instead" }));
    draft.attachments.push(...(await Promise.all(small.map((file) => read(file, Boolean(flags.accepts_images))))));
    redraw();
  };
  const box = h("textarea", {
    "aria-label": "Prompt",
    placeholder: "What should it do?",
    rows: 2,
    value: draft.text,
    oninput(/** @type {{ target: HTMLTextAreaElement }} */ { target }) {
      draft.text = target.value;
      redraw();
    },
    onpaste: (/** @type {ClipboardEvent} */ event) => attach(event.clipboardData?.files),
    onkeydown(/** @type {KeyboardEvent} */ event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
      event.preventDefault();
      void submit();
    },
  });
  const picker = h("input.unseen", {
    type: "file",
    multiple: true,
    onchange: (/** @type {{ target: HTMLInputElement }} */ { target }) => attach(target.files).then(() => (target.value = "")),
  });
  const remove = (/** @type {Attachment} */ file) => () => {
    draft.attachments = draft.attachments.filter((other) => other !== file);
    redraw();
  };
  return h("div.composer", null, box,
    h("div.row", null,
      flags.structured !== false && h("label.button", null, "Attach", picker),
      draft.attachments.map((file) => button(`${file.name} ×`, remove(file), { class: "chip", "aria-label": `Remove ${file.name}` })),
      more,
      h("span.gap"),
      maySteer && flags.can_steer && button("Steer now", () => submit(true)),
      button(label, () => submit(), { class: "primary", key: "send" })));
}
