import { History } from "lucide-react";
import { useState } from "react";
import type { FlowNode } from "../script/flow";
import { IconButton } from "../ui/controls";
import { counted } from "../ui/format";
import { Grid } from "./Grid";
import { DownloadButton, NoRows, Origin, Panel, PauseButton, Rejected } from "./Panel";
import { hasEvents, isRunning, useRows } from "./sources";

const LIMIT = 500;

function caption(node: FlowNode, isLive: boolean, count: number): string {
  const rows = counted(count, "row");
  if (!isLive) return `${rows}, from the inputs' latest rows and your samples`;
  if (hasEvents(node)) return `The latest ${rows}, newest first`;
  return count < LIMIT ? `${rows} now` : `The first ${rows} that hold now`;
}

export function Rows({ node }: { node: FlowNode }) {
  const [isPaused, setPaused] = useState(false);
  const [isReplayed, setReplayed] = useState(false);
  const isLive = isRunning(node) && !isReplayed;
  const canReplay = isRunning(node) && node.statement.kind === "view";
  const wantsTime =
    node.statement.result === "points" && !node.statement.columns?.some(({ type }) => type === "TIMESTAMP");
  const { value: table, error } = useRows(node, { isLive, limit: LIMIT, wantsTime, isPaused });
  const tools = (
    <>
      <Origin label={isLive ? "Live" : node.change || !node.statement.name ? "Preview" : "Replay"}>
        {table && caption(node, isLive, table.rows.length)}
      </Origin>
      {canReplay && (
        <IconButton
          icon={History}
          label="Replay the inputs"
          aria-pressed={isReplayed}
          onClick={() => setReplayed(!isReplayed)}
        />
      )}
      <PauseButton isPaused={isPaused} onChange={setPaused} />
      <DownloadButton name={node.title} table={table} />
    </>
  );
  const advice = (
    <>
      A view runs on the rows that arrive after it is applied.
      <button className="button small" onClick={() => setReplayed(true)}>
        Replay earlier rows
      </button>
    </>
  );
  return (
    <Panel tools={tools} error={error}>
      <Rejected rejected={table?.rejected} />
      {table && table.rows.length > 0 && <Grid table={table} label={`Rows of ${node.title}`} />}
      {table?.rows.length === 0 && <NoRows>{isLive && canReplay ? advice : undefined}</NoRows>}
    </Panel>
  );
}
