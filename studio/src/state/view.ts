// How the page is arranged. None of it is part of the script.
import type { XYPosition } from "@xyflow/react";
import { create } from "zustand";
import { persist } from "zustand/middleware";
import type { NewKind } from "../script/wiring";

export type Mode = "canvas" | "split" | "sql";
export type Tool = NewKind | "connector";
export type NodeTab = "rows" | "chart" | "timeline" | "send";
export type Tab = NodeTab | "console" | "catalog" | "rejects";

interface View {
  theme?: "light" | "dark";
  mode: Mode;
  tab: Tab;
  dockHeight: number;
  isDockOpen: boolean;
  /** Of nodes that were placed by hand. The others are laid out. */
  positions: Record<string, XYPosition>;
  /** Which parts of each node are unfolded. */
  open: Record<string, Record<string, boolean>>;
  /** For each stream or table, rows that only previews see. */
  samples: Record<string, Record<string, string>[]>;
  consoleText: string;
  selected?: string;
  tool?: Tool;
  /** Asks the script's editor to show a place. */
  reveal?: { at: number };
  /** A file that is about to become a stream. */
  file?: File;
}

export const useView = create<View>()(
  persist(
    (): View => ({
      mode: "canvas",
      tab: "rows",
      dockHeight: Math.max(220, Math.round(innerHeight / 3)),
      isDockOpen: true,
      positions: {},
      open: {},
      samples: {},
      consoleText: "",
    }),
    {
      name: "weir.view",
      partialize: (view) => ({ ...view, tool: undefined, reveal: undefined, file: undefined }),
    },
  ),
);

export const unfold = (id: string, part: string, isOpen = true): void =>
  useView.setState(({ open }) => ({ open: { ...open, [id]: { ...open[id], [part]: isOpen } } }));

/** A renamed node keeps its place. The old entries stay, for undo. */
export function carryOver(from: string, to: string): void {
  const copy = <T>(entries: Record<string, T>) => (entries[from] ? { ...entries, [to]: entries[from] } : entries);
  useView.setState(({ positions, open, samples }) => ({
    positions: copy(positions),
    open: copy(open),
    samples: copy(samples),
    selected: to,
  }));
}

export const showTab = (tab: Tab): void => useView.setState({ tab, isDockOpen: true });

export const revealInScript = (at: number): void =>
  useView.setState(({ mode }) => ({ mode: mode === "canvas" ? "split" : mode, reveal: { at } }));
