import { FileUp, type LucideIcon, Spline } from "lucide-react";
import type { NewKind } from "../script/wiring";
import { type Tool, useView } from "../state/view";
import { chooseFile } from "../ui/files";
import { KINDS } from "./kinds";

export const KIND_TYPE = "application/x-weir-kind";
export const DATA_FILES = ".csv,.tsv,.txt,.json,.jsonl,.ndjson";

const GROUPS: [string, NewKind[]][] = [
  ["Sources", ["stream", "table"]],
  ["Operators", ["filter", "compute", "aggregate", "join", "union", "apply", "sql"]],
  ["Outputs", ["sink"]],
];

export function Tile({ icon: Icon, tone }: { icon: LucideIcon; tone: string }) {
  return (
    <span className={`tile ${tone}`}>
      <Icon />
    </span>
  );
}

/** A click picks a tool up. A key has no pointer to place it with, so it adds the node at once. */
export function Palette({ onAdd }: { onAdd: (kind: NewKind) => void }) {
  const tool = useView((view) => view.tool);
  const toggle = (picked: Tool) => useView.setState({ tool: tool === picked ? undefined : picked });
  return (
    <nav className="palette" aria-label="Palette">
      {GROUPS.map(([title, kinds]) => (
        <div key={title} role="group" aria-label={title}>
          <h2>{title}</h2>
          {kinds.map((kind) => (
            <button
              key={kind}
              draggable
              title={`${KINDS[kind].label}: ${KINDS[kind].help}`}
              aria-pressed={tool === kind}
              onDragStart={(event) => event.dataTransfer.setData(KIND_TYPE, kind)}
              onClick={(event) => (event.detail === 0 ? onAdd(kind) : toggle(kind))}
            >
              <Tile {...KINDS[kind]} />
              {KINDS[kind].label}
            </button>
          ))}
        </div>
      ))}
      <div role="group" aria-label="Tools">
        <h2>Tools</h2>
        <button
          title="Connector: Drag from one node to another"
          aria-pressed={tool === "connector"}
          onClick={() => toggle("connector")}
        >
          <Tile icon={Spline} tone="slate" />
          Connector
        </button>
        <button
          title="Import file: Make a stream of a file's rows"
          onClick={() => chooseFile(DATA_FILES, (file) => useView.setState({ file }))}
        >
          <Tile icon={FileUp} tone="slate" />
          Import file
        </button>
      </div>
    </nav>
  );
}
