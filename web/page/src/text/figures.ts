// Numbers and times for people. They are rounded as cli/src/show/text.rs rounds them.

/** Rust rounds an exact half to the even digit, and `toFixed` rounds it up. */
function fixed(number: number, digits: number): string {
  const exact = number.toFixed(digits + 20);
  const isHalfAboveEven = /[02468]50{19}$/.test(exact);
  return isHalfAboveEven ? exact.slice(0, -20) : number.toFixed(digits);
}

const twoDigits = (number: number) => String(Math.floor(number)).padStart(2, "0");

export function duration(millis: number): string {
  const seconds = Math.max(0, Math.floor(millis / 1000));
  if (seconds < 60) return `${fixed(Math.max(0, millis) / 1000, 1)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${twoDigits(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h${twoDigits((seconds % 3600) / 60)}m`;
}

export function count(number: number): string {
  return number < 10_000 ? String(number) : `${fixed(number / 1000, 1)}k`;
}

/** In its largest unit only. */
export function age(millis: number): string {
  const minutes = Math.floor(millis / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

export const ago = (millis: number): string => (millis < 60_000 ? "just now" : `${age(millis)} ago`);

export const timeLeft = (millis: number): string => (millis < 60_000 ? "under 1m" : age(millis));

export const turnCost = (usd: number): string => `$${fixed(usd, 4)}`;

export const totalCost = (usd: number): string => (usd < 0.01 ? "<$0.01" : `$${fixed(usd, 2)}`);

export function plural(number: number, thing: string): string {
  return `${number} ${thing}${number === 1 ? "" : "s"}`;
}

export function nameSome(names: string[], most: number): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

/** Joins the parts that are there. */
export const joined = (...parts: unknown[]): string => parts.filter(Boolean).join(" · ");
