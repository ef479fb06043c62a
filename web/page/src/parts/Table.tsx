import type { ComponentChildren } from "preact";

export interface Row {
  key: string | number;
  cells: ComponentChildren[];
}

/** On a phone each row becomes a line that wraps, unless it `isGrid`. */
export function Table({
  label,
  heads,
  rows,
  isGrid,
}: {
  label: string;
  heads: string[];
  rows: Row[];
  isGrid?: boolean;
}) {
  return (
    <div class={isGrid ? "scroller" : "scroller records"} tabIndex={0} role="region" aria-label={label}>
      <table>
        <thead>
          <tr>
            {heads.map((head) => (
              <th key={head} scope="col">
                {head || <span class="unseen">Action</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ key, cells }) => (
            <tr key={key}>
              {cells.map((cell, column) => (
                <td key={column} data-head={(column > 0 && heads[column]) || undefined}>
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
