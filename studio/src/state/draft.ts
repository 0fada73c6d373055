// The script that is being edited. Everything on the canvas is derived from its outline.
import { create } from "zustand";
import { persist } from "zustand/middleware";
import { applyOutline, fetchOutline, fetchScript, ServerError } from "../api/client";
import type { Outline } from "../api/outline";
import { buildFlow, type Flow } from "../script/flow";
import { applySplices, type Splice } from "../script/text";
import { dismiss } from "./notices";

const UNDO_LIMIT = 200;
const TYPING_PAUSE_MS = 1000;
const CHECK_DELAY_MS = 150;

interface Draft {
  text: string;
  /** The server's script when this draft began. */
  base: string;
  /** The server's script now. */
  running?: string;
  /** Lags `text` while the server checks it. */
  flow?: Flow;
  past: string[];
  future: string[];
}

export const useDraft = create<Draft>()(
  persist((): Draft => ({ text: "", base: "", past: [], future: [] }), {
    name: "weir.draft",
    partialize: ({ text, base }) => ({ text, base }),
  }),
);

/** For parts that are only shown once there is a flow. */
export const useFlow = (): Flow => useDraft((draft) => draft.flow as Flow);

let typedAt = 0;
let checkTimer: number | undefined;

function record(text: string, joinsLast = false): void {
  useDraft.setState((draft) => ({
    text,
    past: joinsLast ? draft.past : [...draft.past.slice(-UNDO_LIMIT), draft.text],
    future: [],
  }));
}

async function check(): Promise<Outline> {
  const outline = await fetchOutline(useDraft.getState().text);
  if (outline.text === useDraft.getState().text) useDraft.setState({ flow: buildFlow(outline) });
  return outline;
}

/** A check that fails is made again by the next `sync`. */
function checkAfter(delay: number): void {
  clearTimeout(checkTimer);
  checkTimer = window.setTimeout(() => void check().catch(() => undefined), delay);
}

export function typeText(text: string): void {
  record(text, performance.now() - typedAt < TYPING_PAUSE_MS && typedAt > 0);
  typedAt = performance.now();
  checkAfter(CHECK_DELAY_MS);
}

export function setText(text: string): void {
  typedAt = 0;
  record(text.replace(/\r\n?/g, "\n"));
  checkAfter(0);
}

function travel(from: "past" | "future", to: "past" | "future"): void {
  const draft = useDraft.getState();
  const text = draft[from].at(-1);
  if (text === undefined) return;
  typedAt = 0;
  useDraft.setState({ text, [from]: draft[from].slice(0, -1), [to]: [...draft[to], draft.text] });
  checkAfter(0);
}

export const undo = (): void => travel("past", "future");
export const redo = (): void => travel("future", "past");

export type Edit = string | Splice[];

const broken = (outline: Outline) => outline.statements.filter(({ parsed }) => !parsed);

/** The outline after an edit. An edit from the canvas may not break the syntax, which would take the forms away. */
export async function tryEdit(before: Outline, edit: Edit, signal?: AbortSignal): Promise<Outline> {
  const after = await fetchOutline(typeof edit === "string" ? edit : applySplices(before.text, edit), signal);
  const known = new Set(broken(before).map(({ error }) => error?.message));
  const fresh = broken(after).find(({ error }) => !known.has(error?.message))?.error;
  if (fresh) throw new ServerError(fresh);
  if (typeof edit !== "string" && after.statements.length !== before.statements.length) {
    throw new ServerError({ message: "a semicolon would end the statement here" });
  }
  return after;
}

/** `prepare` runs just before the canvas shows the result. */
export async function commit(before: Outline, edit: Edit, prepare?: () => void): Promise<void> {
  const after = await tryEdit(before, edit);
  if (useDraft.getState().text !== before.text) throw new Error("The script changed meanwhile, so do that again");
  if (after.text === before.text) return;
  typedAt = 0;
  prepare?.();
  dismiss();
  record(after.text);
  useDraft.setState({ flow: buildFlow(after) });
}

/** Follows the server's script, unless the draft has edits of its own. */
export async function sync(signal?: AbortSignal): Promise<void> {
  const known = useDraft.getState().running;
  const running = await fetchScript(signal);
  const draft = useDraft.getState();
  if (draft.running !== known) return;
  const follows = draft.text === draft.base || draft.text === running;
  if (running !== known) useDraft.setState(follows ? { running, text: running, base: running } : { running });
  if (running !== known || draft.flow?.outline.text !== draft.text) {
    // A draft that the server refuses whole, as for its size, must not keep the page from showing.
    await check().catch(async (error: unknown) => {
      if (!draft.flow) useDraft.setState({ flow: buildFlow(await fetchOutline(running)) });
      throw error;
    });
  }
}

/** Accepts the server's script as what the draft starts from, with or without the draft's edits. */
export function settle(keepsEdits: boolean): void {
  const { running = "" } = useDraft.getState();
  useDraft.setState({ base: running });
  if (!keepsEdits) setText(running);
}

export const review = check;

export async function apply(outline: Outline): Promise<void> {
  try {
    await applyOutline(outline);
    // The draft now counts as unedited, so it takes the server's text, in which secrets are hidden.
    useDraft.setState({ base: outline.text, running: undefined });
  } finally {
    await sync();
  }
}

/** Takes `text`, which is the draft with a statement that the server has just run. */
export async function applyAddition(text: string): Promise<void> {
  const isEdited = useDraft.getState().text !== useDraft.getState().base;
  setText(text);
  const running = await fetchScript();
  useDraft.setState({ running, base: running, ...(!isEdited && { text: running }) });
  await check();
}
