import {
  Activity,
  Box,
  Code,
  Funnel,
  Layers,
  type LucideIcon,
  Merge,
  Send,
  Sigma,
  SquareFunction,
  SquaresIntersect,
  Table,
} from "lucide-react";
import type { NodeKind } from "../script/flow";

interface Look {
  label: string;
  icon: LucideIcon;
  /** A class that sets the colour. */
  tone: string;
  help: string;
}

export const KINDS: Record<NodeKind, Look> = {
  stream: {
    label: "Input stream",
    icon: Activity,
    tone: "teal",
    help: "Events that are pushed, or come from a broker",
  },
  table: { label: "Table", icon: Table, tone: "slate", help: "Rows that are stored" },
  filter: { label: "Filter", icon: Funnel, tone: "blue", help: "Keeps the rows that meet a condition" },
  compute: { label: "Compute", icon: SquareFunction, tone: "blue", help: "Works out columns from each row" },
  aggregate: { label: "Aggregate", icon: Sigma, tone: "violet", help: "Sums, averages and counts for each group" },
  join: { label: "Join", icon: SquaresIntersect, tone: "amber", help: "Pairs rows whose lifetimes overlap" },
  union: { label: "Union", icon: Merge, tone: "amber", help: "The rows of several inputs together" },
  apply: { label: "Group Apply", icon: Layers, tone: "violet", help: "Runs a query once for each key" },
  sql: { label: "SQL", icon: Code, tone: "slate", help: "Any query" },
  sink: { label: "Sink", icon: Send, tone: "rose", help: "Writes to a file, a broker, a webhook or a table" },
  cube: { label: "Cube", icon: Box, tone: "slate", help: "Stored aggregates of a table" },
};
