// A table of any length, of which only the rows in sight are drawn.
import { useState } from "react";
import type { Table } from "../api/client";
import { isNumeric } from "../ui/format";

const ROW_HEIGHT = 27;
const LONGEST_CELL = 500;

export function Grid({ table: { columns, rows }, label }: { table: Table; label: string }) {
  const [top, setTop] = useState(0);
  const first = Math.max(0, Math.min(Math.floor(top / ROW_HEIGHT), rows.length) - 10);
  const shown = rows.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 10);
  const classes = columns.map(({ type }) => (isNumeric(type) ? "number" : ""));
  return (
    <div className="grid" tabIndex={0} onScroll={(event) => setTop(event.currentTarget.scrollTop)}>
      <table
        aria-label={label}
        aria-rowcount={rows.length + 1}
        style={{ marginTop: first * ROW_HEIGHT, marginBottom: (rows.length - first - shown.length) * ROW_HEIGHT }}
      >
        <thead>
          <tr>
            {columns.map(({ name, type }, i) => (
              <th key={i} className={classes[i]}>
                {name} <span className="type">{type}</span>
              </th>
            ))}
            <th className="filler" aria-hidden />
          </tr>
        </thead>
        <tbody>
          {shown.map((row, r) => (
            <tr key={first + r} aria-rowindex={first + r + 2}>
              {row.map((value, i) => (
                <td
                  key={i}
                  className={value === null ? `${classes[i]} null` : classes[i]}
                  title={value && value.length > 40 ? value.slice(0, LONGEST_CELL) : undefined}
                >
                  {value?.slice(0, LONGEST_CELL) ?? "NULL"}
                </td>
              ))}
              <td aria-hidden />
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
