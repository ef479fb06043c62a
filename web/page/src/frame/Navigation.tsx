import { openAsks } from "../asks/open-asks";
import { Icon, type IconName } from "../parts/Icon";
import { route } from "../state/route";

const PLACES: [IconName, string][] = [
  ["sessions", "Sessions"],
  ["inbox", "Inbox"],
  ["workflows", "Workflows"],
  ["machines", "Machines"],
  ["usage", "Usage"],
  ["access", "Access"],
];

export function Navigation() {
  const current = PLACES.find(([place]) => place === route.value.place)?.[0] ?? "sessions";
  const asks = openAsks.value.length;
  return (
    <nav class="places" aria-label="Main">
      <span class="brand">
        <img src="icon.svg" alt="" />
        drover
      </span>
      {PLACES.map(([place, label]) => (
        <a key={place} href={`#/${place}`} aria-current={place === current ? "page" : undefined}>
          <Icon name={place} />
          <span>{label}</span>
          {place === "inbox" && asks > 0 && <span class="count">{asks}</span>}
        </a>
      ))}
    </nav>
  );
}
