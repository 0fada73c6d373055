import { Download, FolderOpen, LogOut, Moon, Play, Redo2, Sun, Undo2 } from "lucide-react";
import { useState } from "react";
import { signOut, useLink } from "./api/client";
import type { Outline } from "./api/outline";
import { ApplyDialog } from "./ApplyDialog";
import { redo, review, setText, settle, undo, useDraft, useFlow } from "./state/draft";
import { report } from "./state/notices";
import { type Mode, useView } from "./state/view";
import { IconButton } from "./ui/controls";
import { chooseFile, download } from "./ui/files";
import logo from "./ui/logo.svg";

const MODES: [Mode, string][] = [
  ["canvas", "Canvas"],
  ["split", "Split"],
  ["sql", "SQL"],
];

export function Brand() {
  return (
    <h1 className="brand">
      <img src={logo} alt="" />
      Weir <span>Studio</span>
    </h1>
  );
}

const openScript = () => chooseFile(".sql,.ccl,.cql,.txt", (file) => void file.text().then(setText, report));

export function TopBar() {
  const { text, running, past, future } = useDraft();
  const { changes } = useFlow().outline;
  const mode = useView((view) => view.mode);
  const theme = useView((view) => view.theme);
  const isOnline = useLink(({ link }) => link === "online");
  const [reviewed, setReviewed] = useState<Outline>();
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const isEdited = text !== running;
  return (
    <header className="strip top-bar">
      <Brand />
      <div className="segments" role="group" aria-label="View">
        {MODES.map(([each, label]) => (
          <button key={each} aria-pressed={mode === each} onClick={() => useView.setState({ mode: each })}>
            {label}
          </button>
        ))}
      </div>
      <div className="row tight">
        <IconButton icon={Undo2} label="Undo" disabled={past.length === 0} onClick={undo} />
        <IconButton icon={Redo2} label="Redo" disabled={future.length === 0} onClick={redo} />
        <span className="divider" />
        <IconButton icon={FolderOpen} label="Open a script" onClick={openScript} />
        <IconButton
          icon={Download}
          label="Download the script"
          onClick={() => download("flow.sql", text, "application/sql")}
        />
      </div>
      <span className="grow" />
      <span className={`link-state ${!isOnline ? "offline" : isEdited ? "edited" : ""}`} role="status">
        {!isOnline ? "Reconnecting…" : isEdited ? "Draft, not applied" : "Running"}
      </span>
      {isEdited && (
        <button className="button" onClick={() => settle(false)}>
          Discard
        </button>
      )}
      <button
        className="button primary"
        disabled={!isEdited || !isOnline}
        onClick={() => void review().then(setReviewed, report)}
      >
        <Play /> Apply
        {isEdited && changes.length > 0 && (
          <span className="count" aria-hidden>
            {changes.length}
          </span>
        )}
      </button>
      <div className="row tight">
        <span className="divider" />
        <IconButton
          icon={isDark ? Sun : Moon}
          label={isDark ? "Light theme" : "Dark theme"}
          onClick={() => useView.setState({ theme: isDark ? "light" : "dark" })}
        />
        <IconButton icon={LogOut} label="Sign out" onClick={signOut} />
      </div>
      {reviewed && <ApplyDialog outline={reviewed} onClose={() => setReviewed(undefined)} />}
    </header>
  );
}
