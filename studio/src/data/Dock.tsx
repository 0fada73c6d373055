// The panel under the canvas: the selected node's data on the left, and the database's on the right.
import { ChevronDown, ChevronUp, CircleDashed, MousePointerClick } from "lucide-react";
import type { KeyboardEvent, PointerEvent } from "react";
import { KINDS } from "../canvas/kinds";
import { Tile } from "../canvas/Palette";
import { type FlowNode, nextStep } from "../script/flow";
import { useFlow } from "../state/draft";
import { useStats } from "../state/stats";
import { type NodeTab, showTab, type Tab, useView } from "../state/view";
import { Empty, IconButton } from "../ui/controls";
import { compact } from "../ui/format";
import { Chart } from "./Chart";
import { Console } from "./Console";
import { Catalog, Rejects } from "./Lists";
import { Rows } from "./Rows";
import { Send } from "./Send";
import { isRunning } from "./sources";
import { Timeline } from "./Timeline";

const NODE_TABS = { rows: Rows, chart: Chart, timeline: Timeline, send: Send };
const OTHER_TABS = { console: Console, catalog: Catalog, rejects: Rejects };
const LABELS: Record<Tab, string> = {
  rows: "Rows",
  chart: "Chart",
  timeline: "Timeline",
  send: "Send",
  console: "Console",
  catalog: "Tables",
  rejects: "Rejects",
};

function nodeTabs(node?: FlowNode): NodeTab[] {
  if (node?.kind === "stream") return ["rows", "chart", "timeline", "send"];
  if (node?.kind === "table") return ["rows", "send"];
  return node?.statement.result === "table" || node?.kind === "cube" ? ["rows"] : ["rows", "chart", "timeline"];
}

function NodePanel({ node, tab }: { node?: FlowNode; tab: NodeTab }) {
  const { outline } = useFlow();
  if (!node) {
    return (
      <Empty icon={MousePointerClick} title="Select a node">
        Its rows, a chart and a timeline of lifetimes show here.
      </Empty>
    );
  }
  const { statement } = node;
  if (!isRunning(node) && (statement.error ?? statement.waitsFor)) {
    return (
      <Empty icon={CircleDashed} title={`${node.title} is not complete`}>
        {nextStep(outline, statement) ?? `Correct the error in ${statement.waitsFor ?? "it"}`}, and a preview shows
        here.
      </Empty>
    );
  }
  const Content = NODE_TABS[tab];
  return <Content key={`${node.id} ${isRunning(node)}`} node={node} />;
}

function Resizer() {
  const height = useView((view) => view.dockHeight);
  const resize = (to: number) => useView.setState({ dockHeight: Math.max(140, Math.min(innerHeight - 160, to)) });
  const onPointerMove = (event: PointerEvent) => {
    if (event.currentTarget.hasPointerCapture(event.pointerId)) resize(innerHeight - event.clientY);
  };
  const onKeyDown = ({ key }: KeyboardEvent) =>
    resize(height + (key === "ArrowUp" ? 24 : key === "ArrowDown" ? -24 : 0));
  return (
    <div
      className="resizer"
      role="separator"
      aria-label="Height of the data panel"
      aria-valuenow={height}
      tabIndex={0}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={onPointerMove}
      onKeyDown={onKeyDown}
    />
  );
}

export function Dock() {
  const { selected, tab: wanted, dockHeight, isDockOpen } = useView();
  const node = useFlow().nodes.find(({ id }) => id === selected);
  const rejects = useStats((all) =>
    Object.values(all).reduce((sum, { fields }) => sum + Number(fields.rejects ?? 0), 0),
  );
  const tabs = [...nodeTabs(node), ...Object.keys(OTHER_TABS)] as Tab[];
  const tab = tabs.includes(wanted) ? wanted : "rows";
  const Other = tab in OTHER_TABS ? OTHER_TABS[tab as keyof typeof OTHER_TABS] : undefined;
  return (
    <section className="dock" aria-label="Data" style={{ height: isDockOpen ? dockHeight : undefined }}>
      {isDockOpen && <Resizer />}
      <div className="strip dock-bar">
        {node && (
          <span className="dock-subject">
            <Tile {...KINDS[node.kind]} />
            <strong>{node.title}</strong>
          </span>
        )}
        <div role="tablist">
          {tabs.map((each) => (
            <button
              key={each}
              role="tab"
              className={each === "console" ? "apart" : ""}
              aria-selected={isDockOpen && each === tab}
              onClick={() => showTab(each)}
            >
              {LABELS[each]}
              {each === "rejects" && rejects > 0 && <span className="count">{compact(rejects)}</span>}
            </button>
          ))}
        </div>
        <IconButton
          icon={isDockOpen ? ChevronDown : ChevronUp}
          label={isDockOpen ? "Hide the data panel" : "Show the data panel"}
          onClick={() => useView.setState({ isDockOpen: !isDockOpen })}
        />
      </div>
      {isDockOpen && (
        <div className="dock-content" role="tabpanel" aria-label={LABELS[tab]}>
          {Other ? <Other /> : <NodePanel node={node} tab={tab as NodeTab} />}
        </div>
      )}
    </section>
  );
}
