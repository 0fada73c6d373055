import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { history, historyKeymap } from "@codemirror/commands";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { Play, Square, Terminal } from "lucide-react";
import { useEffect } from "react";
import { create } from "zustand";
import { fetchOutline, runSql, ServerError, type Table } from "../api/client";
import { Editor } from "../editor/Editor";
import { completions } from "../editor/language";
import { slice } from "../script/text";
import { describeError, report } from "../state/notices";
import { showTab, useView } from "../state/view";
import { Empty, Problem } from "../ui/controls";
import { counted, duration } from "../ui/format";
import { Grid } from "./Grid";
import { DownloadButton, Panel } from "./Panel";

const ROW_LIMIT = 10_000;
const PAINT_MS = 200;

interface Run {
  controller?: AbortController;
  table?: Table;
  isText?: boolean;
  summary?: string;
  error?: unknown;
}

const useRun = create<Run>(() => ({}));

/** A finite result stops at the limit. A live one keeps its latest rows, and is painted a few times a second. */
async function run(sql: string): Promise<void> {
  useRun.getState().controller?.abort();
  const controller = new AbortController();
  const started = performance.now();
  const state: Run = { controller };
  let [isLive, count, finished] = [false, 0, 0];
  let statements: number | undefined;
  const paint = () => {
    const table = state.table && { ...state.table, rows: isLive ? state.table.rows.toReversed() : state.table.rows };
    if (useRun.getState().controller === controller) useRun.setState({ ...state, table }, true);
  };
  useRun.setState({ controller }, true);
  const painter = setInterval(paint, PAINT_MS);
  try {
    for await (const { columns, live, text, rows, done } of runSql(sql, controller.signal)) {
      if (columns) [state.table, state.isText, isLive, count] = [{ columns, rows: [] }, text, live ?? false, 0];
      if (done) {
        const what = count > 0 || done.command === "SELECT" ? counted(done.rows, "row") : done.command;
        state.summary = `${what} in ${duration((performance.now() - started) / 1000)}`;
        count = 0;
        finished++;
      }
      if (!rows || !state.table) continue;
      count += rows.length;
      const all = state.table.rows.concat(rows);
      state.table.rows = isLive ? all.slice(-ROW_LIMIT) : all.slice(0, ROW_LIMIT);
      state.summary = isLive
        ? `${counted(count, "row")} so far, newest first`
        : `Stopped after ${counted(ROW_LIMIT, "row")}`;
      // Leaving cancels the script, so rows past the limit are passed over while a statement is yet to come.
      if (!isLive && count > ROW_LIMIT) {
        statements ??= (await fetchOutline(sql)).statements.length;
        if (finished + 1 >= statements) break;
      } else if (!isLive) state.summary = counted(count, "row");
    }
  } catch (error) {
    if (!controller.signal.aborted) state.error = error;
  }
  clearInterval(painter);
  state.controller = undefined;
  paint();
}

/** Takes one statement, the last query if there is one, since any that followed it would be run. */
async function explain(sql: string): Promise<void> {
  const { statements } = await fetchOutline(sql);
  const statement = statements.findLast(({ kind }) => kind === "query") ?? statements[0];
  if (statement) await run(`EXPLAIN ${slice(sql, statement)}`);
}

const stop = () => useRun.getState().controller?.abort();

export function runInConsole(sql: string): void {
  useView.setState({ consoleText: sql });
  showTab("console");
  void run(sql);
}

const extensions = () => [
  autocompletion({ override: [completions()], icons: false, selectOnOpen: false }),
  history(),
  keymap.of([
    { key: "Mod-Enter", run: (view) => (void run(view.state.doc.toString()), true) },
    { key: "Tab", run: acceptCompletion },
    ...historyKeymap,
  ]),
  placeholder("SELECT * FROM …"),
  EditorView.lineWrapping,
];

function Output({ table, isText, error, summary }: Run) {
  if (error instanceof ServerError && error.text)
    return (
      <pre className="output failed" role="alert">
        {error.text}
      </pre>
    );
  if (error) return <Problem {...describeError(error)} />;
  if (table && isText)
    return (
      <pre className="output" tabIndex={0}>
        {table.rows.map(([line]) => line).join("\n")}
      </pre>
    );
  if (table) return <Grid table={table} label="Result" />;
  return summary ? null : (
    <Empty icon={Terminal} title="Ask the running database">
      SELECT reads what holds now, and SUBSCRIBE follows a query.
    </Empty>
  );
}

export function Console() {
  const text = useView((view) => view.consoleText);
  const state = useRun();
  useEffect(() => stop, []);
  const tools = (
    <>
      {state.controller ? (
        <button className="button small" onClick={stop}>
          <Square /> Stop
        </button>
      ) : (
        <button
          className="button small primary"
          title="Ctrl+Enter"
          disabled={!text.trim()}
          onClick={() => void run(text)}
        >
          <Play /> Run
        </button>
      )}
      <button className="button small" disabled={!text.trim()} onClick={() => void explain(text).catch(report)}>
        Explain
      </button>
      <span className="muted grow" role="status">
        {state.summary}
      </span>
      <DownloadButton name="result" table={state.table} />
    </>
  );
  return (
    <div className="console">
      <Editor
        label="Console"
        text={text}
        onChange={(consoleText) => useView.setState({ consoleText })}
        extensions={extensions}
      />
      <Panel tools={tools}>
        <Output {...state} />
      </Panel>
    </div>
  );
}
