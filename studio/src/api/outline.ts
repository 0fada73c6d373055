// The structure of a script, as the server's parser gives it.

export interface Span {
  from: number;
  to: number;
}

export interface Name extends Span {
  text: string;
}

export interface Column {
  name: string;
  type: string;
}

export interface Reference extends Name {
  role: "read" | "write" | "mention";
}

export interface Problem extends Span {
  message: string;
  hint: string;
}

/** Its span includes its keywords. */
export interface Clause extends Span {
  body: Span;
}

export interface Item extends Span {
  expression: Span;
  alias?: Name;
  /** The column's name, if the expression is only that. */
  column?: string;
  star: boolean;
}

export interface InputWindow extends Span {
  kind: "range" | "rows" | "all" | "other";
  size?: Span;
  rows?: number;
  partition?: Span;
}

export interface Input extends Span {
  name: Name;
  alias?: Name;
  windows: InputWindow[];
  /** How it joins the inputs before it: the words, and the end of its ON or USING. */
  join?: { words: Span; on?: Span; end: number };
}

export interface Select extends Span {
  items: Item[];
  inputs: Input[];
  source: Clause;
  where?: Clause;
  groupFilter?: Clause;
  groupBy?: Clause;
  having?: Clause;
  keys: Span[];
  aggregates: boolean;
  apply?: { keys: Span; branch: Span };
}

export type ObjectKind = "stream" | "table" | "view" | "sink" | "cube";
export type ResultKind = "table" | "points" | "windows" | "intervals" | "relation";

export interface Statement extends Span {
  /** With the comments that lead up to it, its semicolon, and a comment after that. */
  block: Span;
  terminated: boolean;
  parsed: boolean;
  /** Whether applying the draft looks at it: a definition, or an INSERT or COPY into what is made anew. */
  applies: boolean;
  kind: ObjectKind | "query" | "other";
  name?: Name;
  references: Reference[];
  error?: Problem;
  /** The input whose error keeps this one from being checked. */
  waitsFor?: string;
  result?: ResultKind;
  /** Whether it reads a stream that is pushed, or comes from a broker. */
  live?: boolean;
  columns?: Column[];
  declared?: { name: Name; type: Span; end: number }[];
  /** What follows a declaration's name and columns. */
  clauses?: Span;
  eventTime?: string;
  path?: Name;
  query?: Span;
  /** One SELECT, or the branches of a UNION, if forms can show them. */
  selects?: Select[];
}

export interface Change {
  action: "create" | "replace" | "restart" | "drop";
  kind: ObjectKind;
  name: string;
  /** The changed input that makes it restart. */
  cause?: string;
  /** The file that a sink finds in its place, and moves aside. */
  renames?: string;
}

export interface Outline {
  text: string;
  statements: Statement[];
  changes: Change[];
  fingerprint: string;
  words: { keywords: string[]; reserved: string[]; functions: string[] };
}

/** The server counts bytes of UTF-8, and JavaScript counts units of UTF-16. */
function unitsByByte(text: string): number[] {
  const units: number[] = [];
  let unit = 0;
  for (const character of text) {
    const code = character.codePointAt(0) ?? 0;
    const bytes = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (let i = 0; i < bytes; i++) units.push(unit);
    unit += character.length;
  }
  units.push(unit);
  return units;
}

const OFFSETS = new Set(["from", "to", "end"]);

export function parseOutline(text: string, json: string): Outline {
  const units = unitsByByte(text);
  const revive = (key: string, value: unknown) => (OFFSETS.has(key) ? units[value as number] : value);
  return { ...(JSON.parse(json, revive) as Outline), text };
}
