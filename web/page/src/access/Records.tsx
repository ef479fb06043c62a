import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Failure } from "../api/types";
import { Button } from "../parts/Button";
import { Loaded } from "../parts/Loaded";
import { Section } from "../parts/Section";
import { type Row, Table } from "../parts/Table";

const PAGE_ROWS = 50;

interface Props<T> {
  title: string;
  query: { value?: T[]; failure?: Failure };
  heads: string[];
  rowOf(record: T): Row;
  ifNone: ComponentChildren;
}

/** A table of records, the newest first. */
export function Records<T>({ title, query, heads, rowOf, ifNone }: Props<T>) {
  const [most, setMost] = useState(PAGE_ROWS);
  return (
    <Section title={title}>
      <Loaded query={query}>
        {(all) => (
          <>
            {all.length > 0 ? (
              <Table label={title} heads={heads} rows={all.slice(-most).toReversed().map(rowOf)} />
            ) : (
              <p class="quiet">{ifNone}</p>
            )}
            {all.length > most && (
              <Button onPress={() => setMost(most + PAGE_ROWS)}>Show older ({all.length - most} more)</Button>
            )}
          </>
        )}
      </Loaded>
    </Section>
  );
}
