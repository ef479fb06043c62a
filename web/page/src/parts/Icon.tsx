const PATHS = {
  sessions: "M4 5h6v14H4zM14 5h6v8h-6z",
  inbox: "M4 13l3-8h10l3 8v6H4zM4 13h5l1 2h4l1-2h5",
  workflows: "M3 9h5v6H3zM16 4h5v6h-5zM16 14h5v6h-5zM8 12h4M16 7h-4v10h4",
  machines: "M4 5h16v6H4zM4 13h16v6H4zM8 8h.01M8 16h.01",
  usage: "M5 19v-7M12 19V5M19 19V9",
  access: "M6 11h12v9H6zM9 11V8a3 3 0 0 1 6 0v3",
  back: "M15 5l-7 7 7 7",
  attach: "M12 5v14M5 12h14",
  settings: "M4 8h16M4 16h16M9 5v6M15 13v6",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
