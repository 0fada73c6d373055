import { Download, Inbox, Pause, Play } from "lucide-react";
import type { ReactNode } from "react";
import type { Lane, Table } from "../api/client";
import type { Notice } from "../state/notices";
import { Empty, IconButton, Problem } from "../ui/controls";
import { downloadCsv } from "../ui/files";
import { counted } from "../ui/format";

interface Props {
  tools: ReactNode;
  error?: Notice;
  children: ReactNode;
}

/** A tab of the dock: a line of tools above its content, or above why there is none. */
export function Panel({ tools, error, children }: Props) {
  return (
    <div className="panel">
      <div className="panel-tools">{tools}</div>
      {error ? <Problem {...error} /> : children}
    </div>
  );
}

export function Origin({ label, children }: { label: "Live" | "Preview" | "Replay"; children: ReactNode }) {
  return (
    <>
      <span className={`origin ${label === "Live" ? "live" : ""}`}>{label}</span>
      <span className="muted grow">{children}</span>
    </>
  );
}

export function PauseButton({ isPaused, onChange }: { isPaused: boolean; onChange: (isPaused: boolean) => void }) {
  return (
    <IconButton
      icon={isPaused ? Play : Pause}
      label={isPaused ? "Resume" : "Pause"}
      onClick={() => onChange(!isPaused)}
    />
  );
}

export function DownloadButton({ name, table }: { name: string; table?: Table }) {
  return (
    <IconButton
      icon={Download}
      label="Download CSV"
      disabled={!table}
      onClick={() => table && downloadCsv(name, table)}
    />
  );
}

export function Rejected({ rejected }: Pick<Lane, "rejected">) {
  return rejected && <Problem message={`${counted(rejected.rows, "row")} rejected: ${rejected.reason}`} />;
}

export function NoRows({ children }: { children?: ReactNode }) {
  return (
    <Empty icon={Inbox} title="No rows yet">
      {children ?? "Select an input stream to send it an event, or drop a CSV file on it."}
    </Empty>
  );
}
