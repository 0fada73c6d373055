import { useState } from "react";
import type { FlowNode } from "../script/flow";
import { counted } from "../ui/format";
import { Grid } from "./Grid";
import { DownloadButton, NoRows, Origin, Panel, PauseButton } from "./Panel";
import { hasEvents, isRunning, useRows } from "./sources";

const LIMIT = 500;

function caption(node: FlowNode, count: number): string {
  const rows = counted(count, "row");
  if (!isRunning(node)) return `${rows} from the draft, run on sample rows`;
  if (hasEvents(node)) return `The latest ${rows}, newest first`;
  return count < LIMIT ? `${rows} now` : `The first ${rows} that hold now`;
}

export function Rows({ node }: { node: FlowNode }) {
  const [isPaused, setPaused] = useState(false);
  const showsTime = !node.statement.columns?.some(({ type }) => type === "TIMESTAMP");
  const { value: table, error } = useRows(node, LIMIT, showsTime, isPaused);
  const tools = (
    <>
      <Origin isLive={isRunning(node)}>{table && caption(node, table.rows.length)}</Origin>
      <PauseButton isPaused={isPaused} onChange={setPaused} />
      <DownloadButton name={node.title} table={table} />
    </>
  );
  return (
    <Panel tools={tools} error={error}>
      {table && (table.rows.length > 0 ? <Grid table={table} label={`Rows of ${node.title}`} /> : <NoRows />)}
    </Panel>
  );
}
