// Edits inside one statement.
import type { Clause, Input, Item, Outline, Select, Span, Statement } from "../api/outline";
import type { InputColumn } from "./flow";
import {
  addItems,
  addLine,
  alignment,
  closed,
  identifier,
  insertAt,
  remove,
  replace,
  sameName,
  slice,
  type Splice,
} from "./text";

/** In the order that SQL wants them. */
export const CLAUSE_WORDS = { where: "WHERE", groupFilter: "GROUP FILTER", groupBy: "GROUP BY", having: "HAVING" };
export type ClauseName = keyof typeof CLAUSE_WORDS;

/** Adds or changes a clause. An empty body removes it. */
export function setClause(text: string, select: Select, name: ClauseName, body: string): Splice[] {
  const clause = select[name];
  if (clause) return [body ? replace(clause.body, closed(body)) : remove(text, clause)];
  if (!body) return [];
  const names = Object.keys(CLAUSE_WORDS) as ClauseName[];
  const earlier = names.slice(0, names.indexOf(name)).map((each) => select[each]);
  const before: Clause = earlier.findLast(Boolean) ?? select.source;
  return [addLine(text, before.to, select.source.from, `${CLAUSE_WORDS[name]} ${closed(body)}`)];
}

export const itemName = (item: Item): string | undefined => item.alias?.text ?? item.column;

/** A column keeps its name when its expression changes. */
export function setExpression(outline: Outline, item: Item, expression: string): Splice[] {
  const keepsName = !item.alias && item.column !== undefined && !expression.endsWith("*");
  const alias = keepsName ? ` AS ${identifier(outline, item.column ?? "")}` : "";
  return [replace(item.expression, closed(expression) + alias)];
}

export function setItemName(outline: Outline, item: Item, name: string): Splice[] {
  const sql = identifier(outline, name);
  return [item.alias ? replace(item.alias, sql) : insertAt(item.to, ` AS ${sql}`)];
}

export function unusedName(wanted: string, taken: string[], first = ""): string {
  const used = new Set(taken.map((name) => name.toLowerCase()));
  let name = wanted + first;
  for (let count = 2; used.has(name.toLowerCase()); count++) name = `${wanted}${count}`;
  return name;
}

export const itemNames = (select: Select): string[] => select.items.flatMap((item) => itemName(item) ?? []);

export const qualified = (outline: Outline, column: InputColumn): string =>
  `${identifier(outline, column.input)}.${identifier(outline, column.name)}`;

/** The columns take the place of a lone `*`. */
export function copyColumns(outline: Outline, select: Select, columns: InputColumn[]): Splice[] {
  const names = itemNames(select);
  const items = columns.map((column) => {
    const isTaken = names.some((name) => sameName(name, column.name));
    const name = isTaken ? unusedName(`${column.input}_${column.name}`, names) : column.name;
    names.push(name);
    return qualified(outline, column) + (isTaken ? ` AS ${identifier(outline, name)}` : "");
  });
  const [only, second] = select.items;
  if (!only?.star || second || items.length === 0) return addItems(outline.text, select.items, items);
  return [replace(only, items.join(`,\n${alignment(outline.text, only.from)}`))];
}

/** Puts `window` in the place of all that the input has. */
export function setWindow(text: string, input: Input, window: string): Splice[] {
  const [first, ...others] = input.windows;
  if (!first) return window ? [insertAt(input.to, ` ${closed(window)}`)] : [];
  return [window ? replace(first, closed(window)) : remove(text, first), ...others.map((each) => remove(text, each))];
}

export function setJoinKind(text: string, input: Input, words: string): Splice[] {
  if (!input.join) return [];
  const spaced = slice(text, input.join.words) === "," ? ` ${words}` : words;
  const hasCondition = input.join.end > input.to;
  const kind = replace(input.join.words, spaced);
  if (words === "CROSS JOIN") return [kind, replace({ from: input.to, to: input.join.end }, "")];
  return hasCondition ? [kind] : [kind, insertAt(input.to, " ON unassigned_condition")];
}

export const declaredSpans = (statement: Statement): Span[] =>
  (statement.declared ?? []).map(({ name, end }) => ({ from: name.from, to: end }));
