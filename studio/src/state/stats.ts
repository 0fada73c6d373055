// What the server reports of each running object, and the rates that follow from it.
import { create } from "zustand";
import { type Fields, queryAll, records } from "../api/client";
import { nodeId } from "../script/flow";

const HISTORY = 24;
const RATE_SPAN = 4;

export interface Stats {
  fields: Fields;
  /** When each of the latest counts of rows was read, in seconds. */
  counts: { at: number; rows: number }[];
}

export const useStats = create<Record<string, Stats>>(() => ({}));

export async function refreshStats(signal: AbortSignal): Promise<void> {
  const tables = await queryAll("SHOW STREAMS; SHOW TABLES; SHOW VIEWS; SHOW SINKS; SHOW CUBES", signal);
  const at = performance.now() / 1000;
  const before = useStats.getState();
  const entries = tables.flatMap(records).map((fields): [string, Stats] => {
    const id = nodeId(fields.name ?? "");
    const rows = Number(fields.rows ?? 0);
    const counts = before[id]?.counts ?? [];
    const hasRestarted = rows < (counts.at(-1)?.rows ?? 0);
    return [id, { fields, counts: [...(hasRestarted ? [] : counts.slice(-HISTORY)), { at, rows }] }];
  });
  useStats.setState(Object.fromEntries(entries), true);
}

/** Rows a second up to each count but the first, over a few counts so that a slow stream does not flicker. */
export const rates = ({ counts }: Stats): number[] =>
  counts.slice(1).map((count, i) => {
    const earlier = counts[Math.max(0, i + 1 - RATE_SPAN)] ?? count;
    return (count.rows - earlier.rows) / (count.at - earlier.at);
  });
