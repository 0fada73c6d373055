import { ReactFlowProvider } from "@xyflow/react";
import { type FormEvent, useEffect, useState } from "react";
import { signIn, useLink } from "./api/client";
import { Canvas } from "./canvas/Canvas";
import { Dock } from "./data/Dock";
import { ImportDialog } from "./data/ImportDialog";
import { ScriptEditor } from "./editor/ScriptEditor";
import { redo, settle, sync, undo, useDraft } from "./state/draft";
import { describeError, type Notice } from "./state/notices";
import { usePoll } from "./state/poll";
import { refreshStats } from "./state/stats";
import { useView } from "./state/view";
import { Brand, TopBar } from "./TopBar";
import { Problem, Toast } from "./ui/controls";

function SignIn() {
  const [password, setPassword] = useState("");
  const [error, setError] = useState<Notice>();
  const onSubmit = (event: FormEvent) => {
    event.preventDefault();
    signIn(password).catch((failure: unknown) => setError({ message: describeError(failure).message }));
  };
  return (
    <main className="gate">
      <form className="sheet" onSubmit={onSubmit}>
        <Brand />
        <input hidden readOnly autoComplete="username" value="weir" />
        <label className="stack">
          Password
          <input
            autoFocus
            required
            type="password"
            autoComplete="current-password"
            value={password}
            onChange={({ target }) => setPassword(target.value)}
          />
        </label>
        {error && <Problem {...error} />}
        <button className="button primary">Sign in</button>
        <p className="muted">
          It is <code>WEIR_PASSWORD</code>, or else in the file <code>password</code> in the database&apos;s folder. The
          link that <code>weir serve</code> prints signs you in too.
        </p>
      </form>
    </main>
  );
}

function onKeyDown(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  if (event.key === "Escape") useView.setState({ tool: undefined });
  const hasOwnUndo = target.closest("input, dialog, .editor") && !target.closest(".script .cm-content");
  if (hasOwnUndo || !(event.ctrlKey || event.metaKey)) return;
  const key = event.key.toLowerCase();
  if (key !== "z" && key !== "y") return;
  event.preventDefault();
  (key === "y" || event.shiftKey ? redo : undo)();
}

function Conflict() {
  const hasConflict = useDraft(
    ({ text, base, running }) => running !== undefined && running !== base && running !== text,
  );
  if (!hasConflict) return null;
  return (
    <div className="banner" role="alert">
      The running flow has changed since this draft began. Applying the draft would undo those changes.
      <button className="button small" onClick={() => settle(false)}>
        Take the running flow
      </button>
      <button className="button small" onClick={() => settle(true)}>
        Keep my draft
      </button>
    </div>
  );
}

function Workspace() {
  const mode = useView((view) => view.mode);
  const file = useView((view) => view.file);
  useEffect(() => {
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
  return (
    <div className="workspace">
      <TopBar />
      <Conflict />
      <main>
        {mode !== "sql" && (
          <ReactFlowProvider>
            <Canvas />
          </ReactFlowProvider>
        )}
        {mode !== "canvas" && <ScriptEditor />}
      </main>
      <Dock />
      {file && <ImportDialog file={file} />}
      <Toast />
    </div>
  );
}

/** Asking again and again is also how the page finds a server that has restarted. */
function Watcher() {
  const script = usePoll(sync, 1500);
  const stats = usePoll(refreshStats, 1000);
  const hasFlow = useDraft(({ flow }) => flow !== undefined);
  const isOnline = useLink(({ link }) => link === "online");
  const error = script.error ?? stats.error;
  if (!error || (hasFlow && !isOnline)) return null;
  return (
    <div className="trouble">
      <Problem {...error} />
    </div>
  );
}

export function App() {
  const isSignedOut = useLink(({ link }) => link === "signed-out");
  const hasFlow = useDraft(({ flow }) => flow !== undefined);
  if (isSignedOut) return <SignIn />;
  return (
    <>
      <Watcher />
      {hasFlow && <Workspace />}
    </>
  );
}
