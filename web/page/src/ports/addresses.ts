// The addresses of servers on a session's own machine.

const LOOPBACK = /\bhttps?:\/\/(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d{2,5})\b/gi;

export const portsIn = (text: string): number[] =>
  Array.from(text.matchAll(LOOPBACK), ([, port]) => Number(port)).filter((port) => port < 65_536);

export function loopbackPortOf(address: string): number | undefined {
  const origin = URL.canParse(address) ? new URL(address).origin : "";
  return portsIn(origin)[0];
}
