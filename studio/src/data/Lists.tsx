// What the database holds besides the flow.
import { CircleCheck, Database } from "lucide-react";
import { query, queryAll, records } from "../api/client";
import { KINDS } from "../canvas/kinds";
import { Tile } from "../canvas/Palette";
import { quoted } from "../script/text";
import { usePoll } from "../state/poll";
import { Empty, Problem } from "../ui/controls";
import { bytes, counted } from "../ui/format";
import { runInConsole } from "./Console";
import { Grid } from "./Grid";
import { DownloadButton, Panel } from "./Panel";

const PAUSE_MS = 2000;

const loadCatalog = async (signal: AbortSignal) => (await queryAll("SHOW TABLES; SHOW CUBES", signal)).map(records);

export function Catalog() {
  const { value, error } = usePoll(loadCatalog, PAUSE_MS);
  if (error) return <Problem {...error} />;
  if (!value) return null;
  const [tables = [], cubes = []] = value;
  if (tables.length === 0) {
    return (
      <Empty icon={Database} title="No tables yet">
        Add one from the palette, or keep a view&apos;s rows by connecting a sink to a table.
      </Empty>
    );
  }
  const entries = [
    ...tables.map((fields) => ({ fields, kind: KINDS.table })),
    ...cubes.map((fields) => ({ fields, kind: KINDS.cube })),
  ];
  return (
    <div className="catalog">
      {entries.map(({ fields, kind }) => {
        const name = fields.name ?? "";
        const facts = [
          fields.table ? `Cube on ${fields.table}` : kind.label,
          fields.rows && counted(Number(fields.rows), "row"),
          fields.bytes && bytes(Number(fields.bytes)),
        ];
        const sql = kind === KINDS.cube ? "SHOW CUBES" : `SELECT * FROM ${quoted(name)} LIMIT 100`;
        return (
          <button key={name} title="Open in the console" onClick={() => runInConsole(sql)}>
            <Tile {...kind} />
            <span className="stack">
              <strong>{name}</strong>
              <span className="muted">{facts.filter(Boolean).join(" · ")}</span>
            </span>
          </button>
        );
      })}
    </div>
  );
}

const loadRejects = (signal: AbortSignal) => query("SELECT * FROM weir_rejects ORDER BY 1 DESC LIMIT 500", signal);

export function Rejects() {
  const { value: table, error } = usePoll(loadRejects, PAUSE_MS);
  if (table?.rows.length === 0) {
    return (
      <Empty icon={CircleCheck} title="No rejected rows">
        A broker&apos;s bad rows, and rows on which an expression fails, show here with the reason.
      </Empty>
    );
  }
  const tools = (
    <>
      <span className="muted grow">{table && `The latest ${counted(table.rows.length, "row")} of weir_rejects`}</span>
      <DownloadButton name="rejects" table={table} />
    </>
  );
  return (
    <Panel tools={tools} error={error}>
      {table && <Grid table={table} label="Rejected rows" />}
    </Panel>
  );
}
