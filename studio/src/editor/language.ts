// Colours and content assist for SQL. The words come from the server.
import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { SQLDialect } from "@codemirror/lang-sql";
import type { Language } from "@codemirror/language";
import { tagHighlighter, tags } from "@lezer/highlight";
import type { Outline, Statement } from "../api/outline";
import { inputColumns } from "../script/flow";
import { identifier, sameName } from "../script/text";
import { useDraft } from "../state/draft";

export const highlighter = tagHighlighter([
  { tag: [tags.keyword, tags.null, tags.bool], class: "sql-keyword" },
  { tag: tags.typeName, class: "sql-type" },
  { tag: tags.standard(tags.name), class: "sql-function" },
  { tag: tags.string, class: "sql-string" },
  { tag: tags.special(tags.string), class: "sql-name" },
  { tag: tags.number, class: "sql-number" },
  { tag: tags.comment, class: "sql-comment" },
]);

const TYPES =
  "boolean tinyint smallint int integer bigint long real float double decimal text char varchar string date " +
  "timestamp msdate bigdatetime interval json";
const DIALECT_WORDS = "input output local schema register query deduced per second minute hour";

let language: Language | undefined;

/** The page shows no SQL before it has an outline, and the words never change. */
export function sqlLanguage(): Language {
  const words = useDraft.getState().flow?.outline.words;
  const list = (names: string[] = []) => names.join(" ").toLowerCase();
  language ??= SQLDialect.define({
    keywords: `${list(words?.keywords)} ${DIALECT_WORDS}`,
    builtin: list(words?.functions.filter((name) => !words.keywords.includes(name.toUpperCase()))),
    types: TYPES,
  }).language;
  return language;
}

function columnOptions(outline: Outline, statement: Statement | undefined, qualifier?: string): Completion[] {
  const own = statement ? inputColumns(outline, statement) : [];
  const all = outline.statements.flatMap(({ name, columns = [] }) =>
    columns.map((column) => ({ ...column, input: name?.text ?? "" })),
  );
  const matching = (columns: typeof own) => columns.filter(({ input }) => !qualifier || sameName(input, qualifier));
  const columns = [matching(own), matching(all)].find((found) => found.length > 0) ?? (qualifier ? own : []);
  return columns.map(({ name, type }) => ({
    label: identifier(outline, name),
    detail: type,
    type: "column",
    boost: 3,
  }));
}

function otherOptions(outline: Outline): Completion[] {
  const { keywords, functions } = outline.words;
  const relations = outline.statements.flatMap(({ name, kind }) =>
    name ? { label: identifier(outline, name.text), detail: kind, type: "relation", boost: 2 } : [],
  );
  return [
    ...relations,
    ...functions.map((label) => ({ label, detail: "function", type: "function", boost: 1 })),
    ...keywords.map((label) => ({ label, type: "keyword" })),
  ];
}

/** `locate` gives the statement whose inputs are in scope at a place in the editor. */
export function completions(locate?: (outline: Outline, at: number) => Statement | undefined): CompletionSource {
  return (context) => {
    const outline = useDraft.getState().flow?.outline;
    const typed = context.matchBefore(/(?:(?:[\p{L}\d_]+|"[^"]+")\.)?[\p{L}\d_]*/u);
    if (!outline || !typed || (!context.explicit && !/^[\p{L}_"]/u.test(typed.text))) return null;
    const dot = typed.text.lastIndexOf(".");
    const qualifier = dot < 0 ? undefined : typed.text.slice(0, dot).replaceAll('"', "");
    const columns = columnOptions(outline, locate?.(outline, context.pos), qualifier);
    const options = qualifier ? columns : [...columns, ...otherOptions(outline)];
    return { from: typed.from + dot + 1, options, validFor: /^[\p{L}\d_]*$/u };
  };
}
