// Text on a node that is edited in place.
import { autocompletion } from "@codemirror/autocomplete";
import { history, historyKeymap, insertNewlineKeepIndent } from "@codemirror/commands";
import { EditorView, keymap } from "@codemirror/view";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { Code, Editor, useLatest } from "../editor/Editor";
import { completions } from "../editor/language";
import { isPlaceholder, nextStep } from "../script/flow";
import { commit, type Edit, tryEdit } from "../state/draft";
import { describeError, type Notice } from "../state/notices";
import { Problem } from "../ui/controls";
import { useCard } from "./card-context";

const CHECK_DELAY_MS = 200;

interface Props {
  /** Names it for screen readers, and among the node's fields. */
  label: string;
  value: string;
  /** The edit that gives it a new value. It may throw. */
  edit: (value: string) => Edit;
  /** A name or a path, rather than SQL. */
  isPlain?: boolean;
  /** Enter makes a new line, and Ctrl+Enter confirms. */
  isLong?: boolean;
  placeholder?: string;
  className?: string;
  onCommit?: (value: string) => void;
}

/** The error that the node would have with what is typed. */
function useTentativeError(typed: string, { value, edit }: Props): [Notice | undefined, (error: Notice) => void] {
  const { outline, node } = useCard();
  const [error, setError] = useState<Notice>();
  const latestEdit = useLatest(edit);
  useEffect(() => {
    if (typed === value || !typed) return setError(undefined);
    const controller = new AbortController();
    const check = async () => {
      const after = await tryEdit(outline, latestEdit.current(typed), controller.signal);
      const statement = after.statements[node.index];
      return statement && !nextStep(after, statement) ? statement.error : undefined;
    };
    const timer = setTimeout(() => {
      void check()
        .catch(describeError)
        .then((found) => controller.signal.aborted || setError(found));
    }, CHECK_DELAY_MS);
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [typed, value, outline, node.index, latestEdit]);
  return [error, setError];
}

function FieldEditor(props: Props) {
  const { label, value, edit, isPlain, isLong, onCommit } = props;
  const card = useCard();
  const [text, setText] = useState(isPlaceholder(value) ? "" : value);
  const [error, setError] = useTentativeError(text.trim(), props);
  const isSettled = useRef(false);
  const current = useLatest(card);

  const close = () => {
    isSettled.current = true;
    if (current.current.editing === label) card.setEditing(undefined);
  };
  const confirm = async (typed: string) => {
    if (isSettled.current) return;
    isSettled.current = true;
    try {
      const isUnchanged = typed === value || (!typed && (isPlain || isPlaceholder(value)));
      if (!isUnchanged) await commit(card.outline, edit(typed), () => onCommit?.(typed));
      close();
    } catch (failure) {
      isSettled.current = false;
      setError(describeError(failure));
    }
  };
  const latest = useLatest({ confirm, close });

  const extensions = () => {
    const submit = (view: EditorView) => (void latest.current.confirm(view.state.doc.toString().trim()), true);
    const locate = () => current.current.node.statement;
    return [
      autocompletion({ override: [completions(locate)], activateOnTyping: false, icons: false, interactionDelay: 0 }),
      history(),
      keymap.of([
        { key: "Mod-Enter", run: submit },
        { key: "Enter", run: isLong ? insertNewlineKeepIndent : submit, shift: insertNewlineKeepIndent },
        { key: "Escape", run: () => (latest.current.close(), true) },
        ...historyKeymap,
      ]),
      EditorView.lineWrapping,
    ];
  };
  const onReady = (view: EditorView) => {
    view.dispatch({ selection: { anchor: isLong ? view.state.doc.length : 0, head: view.state.doc.length } });
    view.focus();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    event.stopPropagation();
    if (isPlain && event.key === "Enter") void confirm(text.trim());
    if (isPlain && event.key === "Escape") close();
  };

  return (
    <div
      className={`field-editor nodrag nopan nowheel ${isLong ? "long" : ""}`}
      onKeyDown={onKeyDown}
      onBlur={() => document.hasFocus() && void confirm(text.trim())}
      onContextMenu={(event) => event.stopPropagation()}
    >
      {isPlain ? (
        <input
          autoFocus
          aria-label={label}
          spellCheck={false}
          value={text}
          onChange={(event) => setText(event.target.value)}
          onFocus={(event) => event.target.select()}
        />
      ) : (
        <Editor label={label} text={text} onChange={setText} extensions={extensions} onReady={onReady} />
      )}
      {error && <Problem {...error} />}
      {!isPlain && (
        <div className="field-keys">
          <kbd>Ctrl+Space</kbd> assist <kbd>{isLong ? "Ctrl+Enter" : "Enter"}</kbd> confirm
        </div>
      )}
    </div>
  );
}

/** Lines after the first lose the indentation that they share. */
function dedent(text: string): string {
  const indent = Math.min(...[...text.matchAll(/\n( *)\S/g)].map((match) => match[1]?.length ?? 0));
  return Number.isFinite(indent) ? text.replaceAll(`\n${" ".repeat(indent)}`, "\n") : text;
}

export function Field(props: Props) {
  const { label, value, isPlain, isLong, placeholder, className = "" } = props;
  const { editing, setEditing } = useCard();
  const button = useRef<HTMLButtonElement>(null);
  const isEditing = editing === label;

  // The focus goes back to the field when its editor closes, unless the user has put it elsewhere.
  const wasEditing = useRef(false);
  useEffect(() => {
    if (wasEditing.current && document.activeElement === document.body) button.current?.focus({ preventScroll: true });
    wasEditing.current = isEditing;
  }, [isEditing]);

  if (isEditing) return <FieldEditor {...props} />;
  return (
    <button
      ref={button}
      className={`field ${className} ${isLong ? "long" : ""} ${!value || isPlaceholder(value) ? "vacant" : ""}`}
      aria-label={`${label}: ${value}`}
      title="Double-click to edit"
      onDoubleClick={() => setEditing(label)}
      onClick={(event) => event.detail === 0 && setEditing(label)}
    >
      {isPlain || !value ? value || placeholder : <Code text={dedent(value)} />}
    </button>
  );
}
