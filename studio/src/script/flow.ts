// The script as a graph: a node for each definition and query, and an edge for each name that one reads or writes.
import type { Change, Column, Outline, Select, Statement } from "../api/outline";
import { sameName, slice } from "./text";

export type NodeKind =
  "stream" | "table" | "filter" | "compute" | "aggregate" | "join" | "union" | "apply" | "sql" | "sink" | "cube";

export interface FlowNode {
  id: string;
  title: string;
  kind: NodeKind;
  /** Its place among the script's statements. */
  index: number;
  statement: Statement;
  change?: Change;
}

export interface FlowEdge {
  source: string;
  target: string;
}

export interface Flow {
  outline: Outline;
  nodes: FlowNode[];
  edges: FlowEdge[];
}

/** A part of a new node that is still to be filled in has a name with this start. */
export const PLACEHOLDER = "unassigned_";
export const isPlaceholder = (name: string): boolean => name.toLowerCase().startsWith(PLACEHOLDER);

export const nodeId = (name: string): string => `n${encodeURIComponent(name.toLowerCase())}`;

function selectKind(select: Select): NodeKind {
  if (select.apply) return "apply";
  if (select.aggregates || select.groupBy) return "aggregate";
  if (select.inputs.length > 1) return "join";
  return select.where ? "filter" : "compute";
}

function nodeKind({ kind, selects, query }: Statement): NodeKind {
  if (kind === "stream" || kind === "table" || kind === "sink" || kind === "cube") return kind;
  if (!query || !selects?.[0]) return "sql";
  return selects.length > 1 ? "union" : selectKind(selects[0]);
}

export function buildFlow(outline: Outline): Flow {
  const nodes = new Map<string, FlowNode>();
  const changes = new Map(outline.changes.filter((c) => c.action !== "drop").map((c) => [nodeId(c.name), c]));
  let queries = 0;
  outline.statements.forEach((statement, index) => {
    if (statement.kind === "other" && !statement.error) return;
    const title = statement.name?.text ?? (statement.kind === "query" ? `Query ${++queries}` : "Statement");
    let id = statement.name ? nodeId(title) : `q${queries}`;
    while (nodes.has(id)) id += "+";
    nodes.set(id, { id, title, kind: nodeKind(statement), index, statement, change: changes.get(id) });
  });

  const edges = new Map<string, FlowEdge>();
  for (const node of nodes.values()) {
    for (const { role, text } of node.statement.references) {
      const other = nodeId(text);
      if (role === "mention" || other === node.id || !nodes.has(other)) continue;
      const edge = role === "read" ? { source: other, target: node.id } : { source: node.id, target: other };
      edges.set(`${edge.source} ${edge.target}`, edge);
    }
  }
  return { outline, nodes: [...nodes.values()], edges: [...edges.values()] };
}

export const findNamed = (outline: Outline, name: string): Statement | undefined =>
  outline.statements.find((statement) => statement.name && sameName(statement.name.text, name));

export interface InputColumn extends Column {
  /** What the query calls its input. */
  input: string;
}

/** The columns that a statement's expressions can name. */
export function inputColumns(outline: Outline, statement: Statement): InputColumn[] {
  const inputs = statement.selects?.[0]?.inputs;
  const named = inputs
    ? inputs.map(({ name, alias }) => ({ name: name.text, input: (alias ?? name).text }))
    : [...new Set(statement.references.map(({ text }) => text))].map((name) => ({ name, input: name }));
  return named.flatMap(({ name, input }) =>
    (findNamed(outline, name)?.columns ?? []).map((column) => ({ ...column, input })),
  );
}

const STEPS: [string, string][] = [
  ["input", "Connect an input"],
  ["group_by", "Choose the GROUP BY columns"],
  ["key", "Choose the keys"],
  ["condition", "Enter the condition"],
];

/** What a new node still needs, which is a step to take rather than an error. */
export function nextStep(outline: Outline, statement: Statement): string | undefined {
  if (!statement.parsed || !(statement.error ?? statement.waitsFor)) return undefined;
  const text = slice(outline.text, statement);
  return STEPS.find(([part]) => text.includes(PLACEHOLDER + part))?.[1];
}
