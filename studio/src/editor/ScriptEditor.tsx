import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { setDiagnostics } from "@codemirror/lint";
import { highlightSelectionMatches, searchKeymap } from "@codemirror/search";
import { EditorView, highlightActiveLine, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { useEffect, useState } from "react";
import type { Outline } from "../api/outline";
import { typeText, useDraft, useFlow } from "../state/draft";
import { useView } from "../state/view";
import { Problem } from "../ui/controls";
import { Editor } from "./Editor";
import { completions } from "./language";

const statementAt = (outline: Outline, at: number) => outline.statements.findLast(({ block }) => block.from <= at);

/** The node of the statement under the cursor is the selected one. */
const followCursor = EditorView.updateListener.of(({ transactions, state }) => {
  const { flow } = useDraft.getState();
  if (!flow || !transactions.some((each) => each.isUserEvent("select"))) return;
  const statement = statementAt(flow.outline, state.selection.main.head);
  const selected = flow.nodes.find((node) => node.statement === statement)?.id;
  if (selected) useView.setState({ selected });
});

// Undo belongs to the draft, which the canvas edits too.
const extensions = () => [
  lineNumbers(),
  EditorView.lineWrapping,
  highlightActiveLine(),
  highlightSelectionMatches(),
  autocompletion({ override: [completions(statementAt)], icons: false, selectOnOpen: false }),
  keymap.of([...searchKeymap, { key: "Tab", run: acceptCompletion }]),
  placeholder("CREATE STREAM readings (ts TIMESTAMP, meter TEXT, usage DOUBLE) EVENT TIME ts;"),
  followCursor,
];

function show(view: EditorView, at: number, takesFocus: boolean): void {
  const anchor = Math.min(at, view.state.doc.length);
  view.dispatch({ selection: { anchor }, effects: EditorView.scrollIntoView(anchor, { y: "start", yMargin: 48 }) });
  if (takesFocus) view.focus();
}

export function ScriptEditor() {
  const text = useDraft((draft) => draft.text);
  const { outline } = useFlow();
  const reveal = useView((view) => view.reveal);
  const selected = useView((view) => view.selected);
  const [view, setView] = useState<EditorView>();
  const errors = outline.statements.flatMap(({ error }) => error ?? []);

  useEffect(() => {
    if (view?.state.doc.toString() !== outline.text) return;
    const diagnostics = outline.statements.flatMap(({ error }) =>
      error ? { ...error, severity: "error" as const, message: `${error.message}\n${error.hint}`.trim() } : [],
    );
    view.dispatch(setDiagnostics(view.state, diagnostics));
  }, [view, outline]);

  useEffect(() => {
    const node = useDraft.getState().flow?.nodes.find(({ id }) => id === selected);
    if (view && node && !view.hasFocus) show(view, node.statement.from, false);
  }, [view, selected]);

  useEffect(() => {
    if (!view || !reveal) return;
    show(view, reveal.at, true);
    useView.setState({ reveal: undefined });
  }, [view, reveal]);

  return (
    <section className="script" aria-label="Script">
      <Editor label="SQL script" text={text} onChange={typeText} extensions={extensions} onReady={setView} />
      {errors.length > 0 && (
        <div className="script-problems">
          {errors.map((error) => (
            <button key={error.from} onClick={() => view && show(view, error.from, true)}>
              <Problem {...error} />
              <span className="muted">Line {outline.text.slice(0, error.from).split("\n").length}</span>
            </button>
          ))}
        </div>
      )}
    </section>
  );
}
