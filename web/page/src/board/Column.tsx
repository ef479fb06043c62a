import { useState } from "preact/hooks";
import type { SessionView } from "../api/types";
import { LoadMore } from "../parts/LoadMore";
import { Pill } from "../parts/Pill";
import { Card } from "./Card";
import type { Family } from "./Children";

const PAGE_CARDS = 50;

export function Column({
  state,
  title,
  sessions,
  family,
}: {
  state: string;
  title: string;
  sessions: SessionView[];
  family: Family;
}) {
  const [most, setMost] = useState(PAGE_CARDS);
  return (
    <section class={sessions.length > 0 ? "column" : "column is-empty"} aria-label={title}>
      <h2>
        <Pill state={state}>{title}</Pill>
        <span class="quiet">{sessions.length}</span>
      </h2>
      {sessions.slice(0, most).map((session) => (
        <Card key={session.id} session={session} family={family} />
      ))}
      {sessions.length > most && <LoadMore key={most} label="Show more" load={() => setMost(most + PAGE_CARDS)} />}
    </section>
  );
}
