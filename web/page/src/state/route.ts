// The view that the address names, such as `#/sessions/ID/changes`.

import { signal } from "@preact/signals";

function read() {
  const { pathname, searchParams } = new URL(location.hash.slice(1).replace(/^\/*/, "/"), "http://page");
  const [, place, id = "", tab = ""] = pathname.split("/");
  return { place: place || "sessions", id, tab, query: searchParams };
}

export const route = signal(read());

addEventListener("hashchange", () => (route.value = read()));

export const sessionHref = (id: string, tab = ""): string => `#/sessions/${id}${tab && `/${tab}`}`;

export function go(href: string): void {
  location.hash = href;
}
