// Changes to the script are splices at the parser's spans, so everything around them stays as it was written.
import type { Outline, Span } from "../api/outline";

export interface Splice extends Span {
  insert: string;
}

export const slice = (text: string, span: Span): string => text.slice(span.from, span.to);
export const replace = ({ from, to }: Span, insert: string): Splice => ({ from, to, insert });
export const insertAt = (at: number, insert: string): Splice => ({ from: at, to: at, insert });

/** Splices must not overlap. Those at one place keep their order. */
export function applySplices(text: string, splices: Splice[]): string {
  let result = "";
  let done = 0;
  for (const splice of splices.toSorted((a, b) => a.from - b.from)) {
    result += text.slice(done, splice.from) + splice.insert;
    done = Math.max(done, splice.to);
  }
  return result + text.slice(done);
}

export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();
export const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;
export const literal = (text: string): string => `'${text.replaceAll("'", "''")}'`;

/** The name as SQL, in quotes only if it needs them. */
export function identifier(outline: Outline, name: string): string {
  const isPlain = /^[\p{L}_][\p{L}\d_]*$/u.test(name) && !outline.words.reserved.includes(name.toUpperCase());
  return isPlain ? name : quoted(name);
}

/** What a user typed, made safe to put before more SQL on the same line. */
export const closed = (typed: string): string =>
  /--[^\n]*$/.test(typed.replace(/'[^']*'/g, "")) ? `${typed}\n` : typed;

const lineStart = (text: string, at: number): number => text.lastIndexOf("\n", at - 1) + 1;

/** Past a comment that ends the line, which belongs to what stands before it. */
function pastComment(text: string, at: number): number {
  const comment = /[ \t]*--.*/y;
  comment.lastIndex = at;
  return comment.test(text) ? comment.lastIndex : at;
}

/** A new line after `at`, indented like the line of `model`. */
export function addLine(text: string, at: number, model: number, line: string): Splice {
  const indent = /^[ \t]*/.exec(text.slice(lineStart(text, model), model))?.[0] ?? "";
  return insertAt(pastComment(text, at), `\n${indent}${line}`);
}

/** Spaces that reach the column of `at`. */
export const alignment = (text: string, at: number): string => text.slice(lineStart(text, at), at).replace(/\S/g, " ");

/** Adds to a list that commas part, each on a line of its own. */
export function addItems(text: string, list: Span[], items: string[]): Splice[] {
  const [first, last] = [list[0], list.at(-1)];
  if (!first || !last || items.length === 0) return [];
  const lines = items.map((item) => `\n${alignment(text, first.from)}${item}`).join(",");
  return [insertAt(last.to, ","), insertAt(pastComment(text, last.to), lines)];
}

/** Takes an item and one comma out of a list of two or more. Comments between the items stay. */
export function removeItem(text: string, list: Span[], index: number): Splice[] {
  const [before, item, after] = [list[index - 1], list[index], list[index + 1]];
  if (!item) return [];
  const gap = after ? { from: item.to, to: after.from } : { from: before?.to ?? item.from, to: item.from };
  const comments = slice(text, gap).replace(/--.*|\/\*[^]*?\*\/|,/g, (part) => (part === "," ? "" : part));
  return [replace(item, ""), replace(gap, comments.trim() ? comments : "")];
}

/** Removes a span with the blanks before it, but leaves the line end that closes a comment. */
export function remove(text: string, span: Span): Splice {
  const from = text.slice(0, span.from).trimEnd().length;
  const followsComment = text.slice(lineStart(text, from), from).includes("--");
  return { from: followsComment ? span.from : from, to: span.to, insert: "" };
}
