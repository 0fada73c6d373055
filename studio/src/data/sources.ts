// Where a node's rows come from: the server's running object, or a preview of the draft.
import { useCallback, useMemo } from "react";
import { fetchPreview, type Lane, type Preview, query, type Table } from "../api/client";
import type { Outline } from "../api/outline";
import { type FlowNode, nodeId } from "../script/flow";
import { literal, quoted } from "../script/text";
import { append } from "../script/wiring";
import { useFlow } from "../state/draft";
import { type Polled, usePoll } from "../state/poll";
import { useView } from "../state/view";

const LIVE_PAUSE_MS = 500;
const PREVIEW_PAUSE_MS = 1500;

/** Whether the server has its rows at hand. What comes from files alone is worked out when it is read. */
export const isRunning = ({ change, statement, kind }: FlowNode): boolean =>
  !change &&
  statement.name !== undefined &&
  kind !== "sink" &&
  kind !== "cube" &&
  (statement.live !== false || statement.result === "table");

export const hasEvents = ({ statement: { result } }: FlowNode): boolean => result !== "relation" && result !== "table";

/** An empty field is NULL. */
export function insertSql(name: string, row: Record<string, string>): string {
  const entries = Object.entries(row);
  const values = entries.map(([, value]) => (value === "" ? "NULL" : literal(value)));
  return `INSERT INTO ${quoted(name)} (${entries.map(([column]) => quoted(column)).join(", ")}) VALUES (${values.join(", ")})`;
}

function withSamples(outline: Outline, samples: Record<string, Record<string, string>[]>): string {
  const inserts = outline.statements.flatMap(({ name, columns = [] }) => {
    const known = ([column]: [string, string]) => columns.some((each) => each.name === column);
    const rows = (name && samples[nodeId(name.text)]) ?? [];
    const entries = rows.map((row) => Object.entries(row).filter(known)).filter((row) => row.length > 0);
    return entries.map((row) => insertSql(name?.text ?? "", Object.fromEntries(row)));
  });
  return inserts.length > 0 ? append(outline, inserts.join(";\n")) : outline.text;
}

function usePreviewLoader(node: FlowNode) {
  const { outline } = useFlow();
  const samples = useView((view) => view.samples);
  const text = useMemo(() => withSamples(outline, samples), [outline, samples]);
  const count = outline.statements.length;
  return useCallback((signal: AbortSignal) => fetchPreview(text, node.index, count, signal), [text, node.index, count]);
}

export const usePreview = (node: FlowNode, isPaused: boolean): Polled<Preview> =>
  usePoll(usePreviewLoader(node), PREVIEW_PAUSE_MS, isPaused);

export type Shown = Table & Pick<Lane, "rejected">;

interface Wanted {
  isLive: boolean;
  limit: number;
  /** Events then start with their valid_from. */
  wantsTime: boolean;
  isPaused: boolean;
}

/** The latest events first, or the rows that hold now. */
export function useRows(node: FlowNode, { isLive, limit, wantsTime, isPaused }: Wanted): Polled<Shown> {
  const preview = usePreviewLoader(node);
  const isTable = node.statement.result === "table";
  const name = quoted(node.title);
  const sql = hasEvents(node)
    ? `SELECT ${wantsTime ? "valid_from AS time, " : ""}* FROM ${name} AS s ORDER BY s.valid_from DESC LIMIT ${limit}`
    : `SELECT * FROM ${name} ${isTable ? "" : "ORDER BY 1 "}LIMIT ${limit}`;
  const load = useCallback(
    async (signal: AbortSignal): Promise<Shown> => {
      if (isLive) return query(sql, signal);
      const { columns = [], rows = [], rejected } = (await preview(signal)).lanes.at(-1) ?? {};
      if (isTable) return { columns: columns.slice(2), rows: rows.map((row) => row.slice(2)), rejected };
      return { columns, rows: rows.toReversed(), rejected };
    },
    [isLive, isTable, sql, preview],
  );
  return usePoll(load, isLive ? LIVE_PAUSE_MS : PREVIEW_PAUSE_MS, isPaused);
}
