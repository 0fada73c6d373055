// Makes a stream or a table of a file, on the server and in the draft.
import { useEffect, useState } from "react";
import { describeFile, query, sortFile } from "../api/client";
import type { Column } from "../api/outline";
import { findNamed, nodeId } from "../script/flow";
import { identifier } from "../script/text";
import { append, freshName } from "../script/wiring";
import { applyAddition, useFlow } from "../state/draft";
import { describeError, type Notice } from "../state/notices";
import { useView } from "../state/view";
import { Problem } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { bytes, isTemporal } from "../ui/format";
import { feed, formatOf } from "./feed";
import { passNewest } from "./Send";

const [ARRIVAL, TABLE] = [-1, -2];

export function ImportDialog({ file }: { file: File }) {
  const { outline } = useFlow();
  const stem = file.name.replace(/\.[^.]*$/, "").replace(/[^\p{L}\d]+/gu, "_") || "events";
  const [name, setName] = useState(freshName(outline, stem));
  const [columns, setColumns] = useState<Column[]>([]);
  const [time, setTime] = useState(TABLE);
  const [error, setError] = useState<Notice>();

  useEffect(() => {
    describeFile(file, formatOf(file)).then(
      (found) => {
        const temporal = found.findIndex(({ type }) => isTemporal(type));
        setColumns(found);
        setTime(temporal < 0 ? TABLE : temporal);
      },
      (failure: unknown) => setError(describeError(failure)),
    );
  }, [file]);

  const create = async () => {
    if (findNamed(outline, name)) throw new Error(`"${name}" already exists`);
    const timeColumn = columns[time]?.name;
    const list = columns.map((column) => `  ${identifier(outline, column.name)} ${column.type}`).join(",\n");
    const object = `${time === TABLE ? "TABLE" : "STREAM"} ${identifier(outline, name)}`;
    const timing = time === TABLE ? "" : ` EVENT TIME ${timeColumn ? identifier(outline, timeColumn) : "ARRIVAL"}`;
    const sql = `CREATE ${object} (\n${list}\n)${timing}`;
    // A file may be in any order, and a live stream takes its rows in the order of their time.
    const rows = timeColumn ? new File([await sortFile(file, formatOf(file), timeColumn)], "sorted.jsonl") : file;
    await query(sql);
    try {
      await feed(name, rows);
    } catch (failure) {
      await query(`DROP ${object}`);
      throw failure;
    }
    if (timeColumn) await passNewest(name);
    await applyAddition(append(outline, sql));
    useView.setState({ selected: nodeId(name), tab: "rows", isDockOpen: true });
  };

  return (
    <Dialog
      title="Import a file"
      subtitle={`${file.name} · ${bytes(file.size)}`}
      confirm="Create and feed"
      isDisabled={columns.length === 0}
      onConfirm={create}
      onClose={() => useView.setState({ file: undefined })}
    >
      <div className="pair">
        <label className="stack">
          Name
          <input required value={name} onChange={({ target }) => setName(target.value)} />
        </label>
        <label className="stack">
          Event time
          <select value={time} onChange={({ target }) => setTime(Number(target.value))}>
            {columns.map(
              (column, i) =>
                isTemporal(column.type) && (
                  <option key={i} value={i}>
                    {column.name}
                  </option>
                ),
            )}
            <option value={ARRIVAL}>When each row arrives</option>
            <option value={TABLE}>None: make it a table</option>
          </select>
        </label>
      </div>
      {error && <Problem {...error} />}
      <div className="choices">
        {columns.map((column) => (
          <div key={column.name}>
            <code>{column.name}</code>
            <span className="type">{column.type}</span>
          </div>
        ))}
      </div>
    </Dialog>
  );
}
