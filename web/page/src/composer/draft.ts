// What the user has written and not sent. Its files are in IndexedDB, since they may be large.

import type { Signal } from "@preact/signals";
import { del, get, set } from "idb-keyval";
import { ulid } from "ulid";
import type { Attachment, Words } from "../api/types";
import { stored } from "../state/stored";
import { showFailure } from "../state/toasts";

const MOST_BYTES = 20 << 20;
const IMAGE_STARTS: [string, RegExp][] = [
  ["image/png", /^.PNG/s],
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF....WEBP/s],
];

export interface AttachedFile {
  id: string;
  name: string;
  imageType?: string;
}

export interface Draft {
  text: string;
  files: AttachedFile[];
}

export const EMPTY_DRAFT: Draft = { text: "", files: [] };

export const draftOf = (name: string): Signal<Draft> => stored(`draft ${name}`, EMPTY_DRAFT);

export const isEmpty = ({ text, files }: Draft): boolean => !text.trim() && files.length === 0;

export function putBack(draft: Signal<Draft>, { text, files }: Draft): void {
  draft.value = { text: [text, draft.value.text].filter(Boolean).join("\n"), files: [...files, ...draft.value.files] };
}

export async function attach(draft: Signal<Draft>, file: File): Promise<void> {
  if (file.size > MOST_BYTES) {
    return showFailure({
      code: "too_large",
      message: `${file.name} is larger than 20 MiB`,
      hint: "put it in the session's folder instead",
    });
  }
  try {
    const bytes = new Uint8Array(await file.arrayBuffer());
    const start = String.fromCharCode(...bytes.slice(0, 12));
    const attached = {
      id: ulid(),
      name: file.name,
      imageType: IMAGE_STARTS.find(([, magic]) => magic.test(start))?.[0],
    };
    await set(attached.id, new Blob([bytes]));
    draft.value = { ...draft.value, files: [...draft.value.files, attached] };
  } catch (cause) {
    showFailure({ code: "io", message: `${file.name} can't be attached: ${cause}` });
  }
}

export function forgetFiles(files: AttachedFile[]): void {
  files.forEach(({ id }) => del(id));
}

async function read({ id, name, imageType }: AttachedFile, acceptsImages: boolean): Promise<Attachment> {
  const blob = await get<Blob>(id);
  if (!blob) throw new Error(`the browser has dropped ${name}; attach it again`);
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.addEventListener("load", resolve);
    reader.addEventListener("error", () => reject(reader.error));
    reader.readAsDataURL(blob);
  });
  return { name, data: String(reader.result).split(",")[1] ?? "", image_type: acceptsImages ? imageType : undefined };
}

/** For an agent that takes no image, an image goes as a file. */
export async function wordsOf({ text, files }: Draft, acceptsImages: boolean): Promise<Words> {
  return { text, attachments: await Promise.all(files.map((file) => read(file, acceptsImages))) };
}
