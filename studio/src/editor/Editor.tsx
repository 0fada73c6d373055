import { defaultKeymap } from "@codemirror/commands";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { Annotation, type Extension } from "@codemirror/state";
import { EditorView, keymap, tooltips } from "@codemirror/view";
import { highlightCode } from "@lezer/highlight";
import { memo, type ReactNode, type RefObject, useEffect, useLayoutEffect, useRef } from "react";
import { highlighter, sqlLanguage } from "./language";

const nonce = document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.content ?? "";
const fromOutside = Annotation.define<boolean>();

/** The latest value, for handlers that are set up once. */
export function useLatest<T>(value: T): RefObject<T> {
  const latest = useRef(value);
  useLayoutEffect(() => {
    latest.current = value;
  });
  return latest;
}

/** Changes only what differs, so that the cursor and the scroll position stay. */
function showText(view: EditorView, text: string): void {
  const shown = view.state.doc.toString();
  if (shown === text) return;
  const shorter = Math.min(shown.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shorter && shown[head] === text[head]) head++;
  while (tail < shorter - head && shown.at(-1 - tail) === text.at(-1 - tail)) tail++;
  const changes = { from: head, to: shown.length - tail, insert: text.slice(head, text.length - tail) };
  view.dispatch({ changes, annotations: fromOutside.of(true) });
}

/** Left to itself, Chromium types over coloured text with inline styles, which the page's policy forbids. */
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || data === null || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

interface Props {
  label: string;
  text: string;
  onChange: (text: string) => void;
  /** Both are used once, when the editor is made. */
  extensions: () => Extension;
  onReady?: (view: EditorView) => void;
  className?: string;
}

export function Editor(props: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const latest = useLatest(props);

  useEffect(() => {
    const { label, text, extensions, onReady } = latest.current;
    const editor = new EditorView({
      parent: parent.current ?? undefined,
      doc: text,
      extensions: [
        extensions(),
        sqlLanguage(),
        syntaxHighlighting(highlighter),
        bracketMatching(),
        typeOverSelection,
        keymap.of(defaultKeymap),
        tooltips({ parent: document.body }),
        EditorView.cspNonce.of(nonce),
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          const isTyped = docChanged && !transactions.some((each) => each.annotation(fromOutside));
          if (isTyped) latest.current.onChange(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    onReady?.(editor);
    return () => editor.destroy();
  }, [latest]);

  useLayoutEffect(() => {
    if (view.current) showText(view.current, props.text);
  }, [props.text]);

  return <div ref={parent} className={`editor ${props.className ?? ""}`} />;
}

/** Coloured SQL that cannot be edited. */
export const Code = memo(function Code({ text }: { text: string }) {
  const parts: ReactNode[] = [];
  const put = (part: string, classes: string) =>
    parts.push(
      classes ? (
        <span key={parts.length} className={classes}>
          {part}
        </span>
      ) : (
        part
      ),
    );
  // A long call is broken after a parenthesis or a dot, rather than inside a name.
  const putBreakable = (run: string, classes: string) => {
    for (const part of classes ? [run] : run.split(/(?<=[(.])/)) {
      put(part, classes);
      if (/[(.]$/.test(part)) parts.push(<wbr key={parts.length} />);
    }
  };
  highlightCode(text, sqlLanguage().parser.parse(text), highlighter, putBreakable, () => parts.push("\n"));
  return <code>{parts}</code>;
});
