import { Code, FileUp } from "lucide-react";
import type { NewKind } from "../script/wiring";
import { revealInScript, useView } from "../state/view";
import { chooseFile } from "../ui/files";
import { KINDS } from "./kinds";
import { DATA_FILES, Tile } from "./Palette";

export function Welcome({ onAdd }: { onAdd: (kind: NewKind) => void }) {
  const starts = [
    {
      ...KINDS.stream,
      label: "Add an input stream",
      help: "Name its columns, and send it events.",
      run: () => onAdd("stream"),
    },
    {
      icon: FileUp,
      tone: "violet",
      label: "Start from a file",
      help: "Drop a CSV file here, or choose one.",
      run: () => chooseFile(DATA_FILES, (file) => useView.setState({ file })),
    },
    {
      icon: Code,
      tone: "blue",
      label: "Write SQL",
      help: "The canvas draws it as you type.",
      run: () => revealInScript(0),
    },
  ];
  return (
    <div className="welcome">
      <h2>Draw a flow, and see it run</h2>
      <p>Every flow starts with a stream. Operators from the palette then filter, join and aggregate it.</p>
      <div>
        {starts.map((start) => (
          <button key={start.label} className="sheet" onClick={start.run}>
            <Tile {...start} />
            <strong>{start.label}</strong>
            <span className="muted">{start.help}</span>
          </button>
        ))}
      </div>
    </div>
  );
}
