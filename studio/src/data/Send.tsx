// An event typed by hand, for the server or for previews alone.
import { type FormEvent, useState } from "react";
import { query, records } from "../api/client";
import { DATA_FILES } from "../canvas/Palette";
import type { FlowNode } from "../script/flow";
import { literal, quoted, sameName } from "../script/text";
import { describeError, type Notice, notify, report } from "../state/notices";
import { useStats } from "../state/stats";
import { useView } from "../state/view";
import { Problem } from "../ui/controls";
import { chooseFile } from "../ui/files";
import { counted, formatTime } from "../ui/format";
import { feed } from "./feed";
import { Grid } from "./Grid";
import { insertSql } from "./sources";

/** An instant's results leave once time has passed it. This moves one stream's time just past its newest event. */
export async function passNewest(name: string): Promise<void> {
  const newest = records(await query("SHOW STREAMS")).find((stream) => sameName(stream.name ?? "", name))?.newest;
  if (newest) await query(`ADVANCE ${quoted(name)} TO TIMESTAMP ${literal(newest)} + 1 NANOSECOND`);
}

function Samples({ node, rows }: { node: FlowNode; rows: Record<string, string>[] }) {
  const columns = node.statement.columns ?? [];
  const table = { columns, rows: rows.map((row) => columns.map(({ name }) => row[name] || null)) };
  return <Grid label="Sample rows" table={table} />;
}

export function Send({ node }: { node: FlowNode }) {
  const { columns = [], eventTime } = node.statement;
  const [values, setValues] = useState<Record<string, string>>({});
  const [error, setError] = useState<Notice>();
  const samples = useView((view) => view.samples[node.id]) ?? [];
  const { newest, watermark } = useStats((all) => all[node.id]?.fields) ?? {};
  const isWaiting = Boolean(newest && (watermark ?? "") <= newest);
  const isApplied = !node.change;
  const isNow = (name: string, type: string) => name === eventTime && type === "TIMESTAMP";

  const typedRow = () =>
    Object.fromEntries(
      columns.map(({ name, type }, i) => [name, values[i] || (isNow(name, type) ? formatTime(Date.now()) : "")]),
    );
  const setSamples = (rows: typeof samples) =>
    useView.setState((view) => ({ samples: { ...view.samples, [node.id]: rows } }));
  const attempt = (work: Promise<unknown>) =>
    void work.then(
      () => setError(undefined),
      (failure: unknown) => setError(describeError(failure)),
    );

  const addSample = async () => {
    const row = typedRow();
    await query(
      `SELECT ${columns.map(({ name, type }) => `CAST(${row[name] ? literal(row[name]) : "NULL"} AS ${type})`).join(", ")}`,
    );
    setSamples([...samples, row]);
  };
  const send = async () => {
    await query(insertSql(node.title, typedRow()));
    notify(`Sent 1 row to ${node.title}`);
  };
  const onSubmit = (event: FormEvent) => {
    event.preventDefault();
    attempt(isApplied ? send() : addSample());
  };

  return (
    <form className="send" onSubmit={onSubmit}>
      <div className="send-fields">
        {columns.map(({ name, type }, i) => (
          <label key={i} className="stack">
            <span>
              {name} <span className="type">{type}</span>
            </span>
            <input
              className="mono"
              aria-label={name}
              placeholder={isNow(name, type) ? "now" : "NULL"}
              value={values[i] ?? ""}
              onChange={({ target }) => setValues({ ...values, [i]: target.value })}
            />
          </label>
        ))}
      </div>
      <div className="row">
        <button className="button primary">{isApplied ? "Send" : "Add as sample"}</button>
        {isApplied && (
          <button type="button" className="button" onClick={() => attempt(addSample())}>
            Add as sample
          </button>
        )}
        {isApplied && (
          <button
            type="button"
            className="button"
            onClick={() => chooseFile(DATA_FILES, (file) => attempt(feed(node.title, file)))}
          >
            Send a file…
          </button>
        )}
        <span className="muted grow">Samples stay in this browser, and only previews see them.</span>
        {isWaiting && (
          <>
            <span className="muted">Results for the newest event wait for time to pass it.</span>
            <button type="button" className="button" onClick={() => void passNewest(node.title).catch(report)}>
              Advance time
            </button>
          </>
        )}
        {samples.length > 0 && (
          <button type="button" className="button" onClick={() => setSamples([])}>
            Clear {counted(samples.length, "sample")}
          </button>
        )}
      </div>
      {error && <Problem {...error} />}
      {samples.length > 0 && <Samples node={node} rows={samples} />}
    </form>
  );
}
