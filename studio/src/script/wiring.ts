// Edits to the graph: adding, renaming, connecting and removing nodes. Each gives the new text.
import type { Outline, Select, Statement } from "../api/outline";
import { unusedName } from "./clauses";
import { findNamed, isPlaceholder, type NodeKind, PLACEHOLDER } from "./flow";
import { addLine, applySplices, identifier, insertAt, remove, replace, sameName, slice, type Splice } from "./text";

const view = (query: string) => (name: string) => `CREATE VIEW ${name} AS\n  ${query.replaceAll("\n", "\n  ")}`;

const TEMPLATES = {
  stream: (name: string) => `CREATE STREAM ${name} (\n  ts TIMESTAMP,\n  id TEXT,\n  value DOUBLE\n) EVENT TIME ts`,
  table: (name: string) => `CREATE TABLE ${name} (\n  id TEXT,\n  label TEXT\n)`,
  filter: view("SELECT *\nFROM unassigned_input\nWHERE unassigned_condition"),
  compute: view("SELECT *\nFROM unassigned_input"),
  // In a WINDOW, a column that is neither grouped nor aggregated is its group's latest value.
  aggregate: (name: string) =>
    `CREATE OUTPUT WINDOW ${name} AS\n  SELECT *\n  FROM unassigned_input\n  GROUP BY unassigned_group_by`,
  join: view("SELECT *\nFROM unassigned_input\nJOIN unassigned_input2 ON unassigned_condition"),
  union: view("SELECT * FROM unassigned_input\nUNION ALL\nSELECT * FROM unassigned_input2"),
  apply: view(
    "SELECT *\nFROM unassigned_input GROUP APPLY (unassigned_key) AS g (\n" +
      "  SELECT count(*) AS events FROM g [RANGE 1 MINUTE]\n)",
  ),
  sql: view("ISTREAM (SELECT * FROM unassigned_input)"),
  sink: (name: string) => `CREATE SINK ${name} TO '${name}.csv' AS\n  SELECT * FROM unassigned_input`,
} satisfies Partial<Record<NodeKind, (name: string) => string>>;

export type NewKind = keyof typeof TEMPLATES;

const definedNames = (outline: Outline): string[] => outline.statements.flatMap(({ name }) => name?.text ?? []);
export const freshName = (outline: Outline, stem: string, first = ""): string =>
  unusedName(stem, definedNames(outline), first);

export const template = (kind: NewKind, name: string): string => TEMPLATES[kind](name);

/** The last statement may lack its semicolon, which it needs before anything can follow it. */
const terminate = (statement?: Statement): Splice[] =>
  statement && !statement.terminated ? [insertAt(statement.to, ";")] : [];

export function append(outline: Outline, sql: string): string {
  const text = applySplices(outline.text, terminate(outline.statements.at(-1))).trimEnd();
  return `${text}${text && "\n\n"}${sql};\n`;
}

const redirect = (statement: Statement, name: string, sql: string): Splice[] =>
  statement.references.filter(({ text }) => sameName(text, name)).map((reference) => replace(reference, sql));

export function rename(outline: Outline, statement: Statement, name: string): string {
  const old = statement.name;
  if (!old) return outline.text;
  if (!sameName(old.text, name) && findNamed(outline, name)) throw new Error(`"${name}" already exists`);
  const sql = identifier(outline, name);
  const readers = outline.statements.flatMap((other) => redirect(other, old.text, sql));
  return applySplices(outline.text, [replace(old, sql), ...readers]);
}

const reads = (statement: Statement): string[] =>
  statement.references.filter(({ role }) => role === "read").map(({ text }) => text);

const freePlaceholder = (statement: Statement): string => unusedName(`${PLACEHOLDER}input`, reads(statement));

/** The statement and all that it depends on. */
function upstream(outline: Outline, statement: Statement): Set<Statement> {
  const found = new Set([statement]);
  for (const each of found) {
    for (const { text, role } of each.references) {
      const source = role === "mention" ? undefined : findNamed(outline, text);
      if (source) found.add(source);
    }
  }
  return found;
}

/** A name must be defined before it is used, so those of `needed` that come after `target` move in front of it. */
function hoist({ text, statements }: Outline, needed: Set<Statement>, target: Statement): Splice[] {
  const late = statements.filter((statement) => needed.has(statement) && statement.from > target.from);
  const blocks = late.map(({ block, to, terminated }) =>
    terminated ? slice(text, block) : `${text.slice(block.from, to)};${text.slice(to, block.to)}`,
  );
  return [
    insertAt(target.block.from, blocks.map((block) => `${block}\n\n`).join("")),
    ...late.map(({ block }) => ({ from: text.slice(0, block.from).trimEnd().length, to: block.to, insert: "" })),
  ];
}

/** Equal columns of the same name are what most joins want. */
function guessCondition(outline: Outline, select: Select, source: Statement, label: string): string {
  const other = select.inputs.find(({ name }) => !isPlaceholder(name.text));
  const columns = (other && findNamed(outline, other.name.text)?.columns) ?? [];
  const shared = source.columns?.find(
    ({ name, type }) => !/^(TIME|DOUBLE)/.test(type) && columns.some((column) => sameName(column.name, name)),
  );
  if (!other || !shared) return `${PLACEHOLDER}condition`;
  const column = identifier(outline, shared.name);
  return `${identifier(outline, (other.alias ?? other.name).text)}.${column} = ${label}.${column}`;
}

function addInput(outline: Outline, source: Statement, name: string, target: Statement): Splice[] {
  const { text } = outline;
  const sql = identifier(outline, name);
  const [select, ...branches] = target.selects ?? [];
  const isJoin = select !== undefined && select.inputs.length > 1;
  const isRead = reads(target).some((read) => sameName(read, name));
  const labels = select?.inputs.map((input) => (input.alias ?? input.name).text) ?? [];
  const label = isRead && isJoin ? identifier(outline, unusedName(name, labels)) : sql;
  const aliased = label === sql ? sql : `${sql} AS ${label}`;

  const vacant = reads(target).find(isPlaceholder);
  if (vacant && isJoin) {
    const input = select.inputs.find((each) => each.name.text === vacant);
    const on = select.inputs.at(-1)?.join?.on;
    const splices = redirect(target, vacant, label).map((splice) =>
      splice.from === input?.name.from && !input.alias ? { ...splice, insert: aliased } : splice,
    );
    const isOpen = on && isPlaceholder(slice(text, on)) && slice(text, on).endsWith("condition");
    return isOpen ? [...splices, replace(on, guessCondition(outline, select, source, label))] : splices;
  }
  if (vacant) return redirect(target, vacant, sql);
  const last = branches.at(-1);
  if (last) return ["UNION ALL", `SELECT * FROM ${sql}`].map((line) => addLine(text, last.to, last.from, line));
  if (isJoin) {
    const line = `JOIN ${aliased} ON ${guessCondition(outline, select, source, label)}`;
    return [addLine(text, select.source.to, select.source.from, line)];
  }
  const [only, another] = new Set(select ? select.inputs.map((input) => input.name.text) : reads(target));
  if (only === undefined || another !== undefined) throw new Error("Name the new input in this node's SQL");
  return redirect(target, only, sql);
}

/** Makes a sink write into a table, in place of where it wrote before. */
function aimSink(outline: Outline, sink: Statement, table: Statement): string {
  if (table.kind !== "table" || !table.name || !sink.clauses) throw new Error("A sink can only lead into a table");
  const into = replace(sink.clauses, `INTO ${identifier(outline, table.name.text)}`);
  return applySplices(outline.text, [...hoist(outline, upstream(outline, table), sink), into]);
}

export function connect(outline: Outline, source: Statement, target: Statement): string {
  if (source.kind === "sink") return aimSink(outline, source, target);
  if (!source.name) throw new Error("Give the query a name first");
  if (!target.query) throw new Error(`A ${target.kind} takes its rows from outside, or from a sink`);
  const needed = upstream(outline, source);
  if (needed.has(target)) throw new Error("That connection would make a loop");
  const splices = addInput(outline, source, source.name.text, target);
  return applySplices(outline.text, [...hoist(outline, needed, target), ...splices]);
}

/** A join or union of three or more loses the input. Any other statement keeps its place open. */
function dropInput(text: string, statement: Statement, name: string): Splice[] {
  const selects = statement.selects ?? [];
  const index = selects.findIndex(({ inputs }) => inputs.every((input) => sameName(input.name.text, name)));
  const [before, branch, after] = [selects[index - 1], selects[index], selects[index + 1]];
  const isReadOnce = reads(statement).filter((read) => sameName(read, name)).length === 1;
  if (isReadOnce && selects.length > 2 && branch) {
    return [replace(before ? { from: before.to, to: branch.to } : { from: branch.from, to: after?.from ?? 0 }, "")];
  }
  const inputs = selects[0]?.inputs ?? [];
  const join = inputs.find((input) => sameName(input.name.text, name))?.join;
  if (isReadOnce && inputs.length > 2 && join) return [remove(text, { from: join.words.from, to: join.end })];
  return redirect(statement, name, freePlaceholder(statement));
}

export function disconnect(outline: Outline, source: Statement, target: Statement): string {
  if (source.kind === "sink" && source.clauses) {
    return applySplices(outline.text, [replace(source.clauses, "TO 'output.csv'")]);
  }
  return applySplices(outline.text, dropInput(outline.text, target, source.name?.text ?? ""));
}

/** The statements that fill it go with it. */
export function removeNode(outline: Outline, statement: Statement): string {
  const { text } = outline;
  const name = statement.name?.text;
  const isOriginal = name !== undefined && findNamed(outline, name) === statement;
  const splices = outline.statements.flatMap((other) => {
    const uses = isOriginal ? other.references.filter((reference) => sameName(reference.text, name)) : [];
    if (other === statement || (other.kind === "other" && uses.some(({ role }) => role === "write"))) {
      const blank = /\s*/y;
      blank.lastIndex = other.block.to;
      blank.test(text);
      const startsLine = /(^|\n)[ \t]*$/.test(text.slice(Math.max(0, other.block.from - 80), other.block.from));
      return [replace({ from: other.block.from, to: startsLine ? blank.lastIndex : other.block.to }, "")];
    }
    return uses.length > 0 ? dropInput(text, other, name ?? "") : [];
  });
  return applySplices(text, splices).replace(/\n+$/, "\n");
}
