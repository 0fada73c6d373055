// The server's HTTP API.
import { create } from "zustand";
import { type Column, type Outline, parseOutline } from "./outline";

export type Row = (string | null)[];

export interface Table {
  columns: Column[];
  rows: Row[];
}

interface ErrorBody {
  message: string;
  hint?: string;
  text?: string;
}

export class ServerError extends Error {
  readonly hint: string;
  /** As a terminal shows it, with a caret under the place. */
  readonly text: string;

  constructor({ message, hint = "", text = "" }: ErrorBody) {
    super(message);
    this.hint = hint;
    this.text = text;
  }
}

export type Link = "connecting" | "online" | "offline" | "signed-out";
export const useLink = create<{ link: Link }>(() => ({ link: "connecting" }));

const TOKEN = "weir.token";

async function request(path: string, init: RequestInit = {}, token = localStorage.getItem(TOKEN)): Promise<Response> {
  // A header holds bytes, and a password may be any text.
  const bearer = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  let response: Response;
  try {
    response = await fetch(path, { ...init, headers: { ...init.headers, Authorization: `Bearer ${bearer}` } });
  } catch (error) {
    if (init.signal?.aborted) throw error;
    if (useLink.getState().link !== "signed-out") useLink.setState({ link: "offline" });
    throw new ServerError({ message: "The server does not answer" });
  }
  if (response.status === 401 && token === localStorage.getItem(TOKEN)) signOut();
  else if (response.ok && hasToken()) useLink.setState({ link: "online" });
  if (response.ok) return response;
  throw new ServerError(((await response.json()) as { error: ErrorBody }).error);
}

const post = (path: string, body: BodyInit, signal?: AbortSignal) => request(path, { method: "POST", body, signal });

/** Trades the password, or the token of a sign-in link, for the token that is kept. */
export async function signIn(secret: string): Promise<void> {
  const response = await request("/api/session", { method: "POST" }, secret);
  localStorage.setItem(TOKEN, ((await response.json()) as { token: string }).token);
  useLink.setState({ link: "online" });
}

export const hasToken = (): boolean => localStorage.getItem(TOKEN) !== null;

export function signOut(): void {
  localStorage.removeItem(TOKEN);
  useLink.setState({ link: "signed-out" });
}

export interface Frame {
  columns?: Column[];
  live?: boolean;
  text?: boolean;
  rows?: Row[];
  done?: { command: string; rows: number };
  error?: ErrorBody;
}

/** The frames of the answer as they come. Leaving the loop cancels the SQL. */
export async function* runSql(sql: string, signal?: AbortSignal): AsyncGenerator<Frame> {
  const response = await post("/api/sql?frames=true", sql, signal);
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  try {
    let rest = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = chunk.value.split("\n");
      lines[0] = rest + (lines[0] ?? "");
      rest = lines.pop() ?? "";
      for (const line of lines) {
        const frame = JSON.parse(line) as Frame;
        if (frame.error) throw new ServerError(frame.error);
        yield frame;
      }
    }
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

/** One table for each statement that gives rows. */
export async function queryAll(sql: string, signal?: AbortSignal): Promise<Table[]> {
  const tables: Table[] = [];
  for await (const { columns, rows = [] } of runSql(sql, signal)) {
    if (columns) tables.push({ columns, rows: [] });
    for (const row of rows) tables.at(-1)?.rows.push(row);
  }
  return tables;
}

export const query = async (sql: string, signal?: AbortSignal): Promise<Table> =>
  (await queryAll(sql, signal))[0] ?? { columns: [], rows: [] };

export type Fields = Record<string, string | null | undefined>;

export const records = ({ columns, rows }: Table): Fields[] =>
  rows.map((row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i]])));

export async function push(name: string, body: Blob, type: string): Promise<number> {
  const init = { method: "POST", body, headers: { "Content-Type": type } };
  const response = await request(`/api/streams/${encodeURIComponent(name)}`, init);
  return ((await response.json()) as { rows: number }).rows;
}

export const fetchScript = async (signal?: AbortSignal): Promise<string> =>
  (await (await request("/api/studio/script", { signal })).text()).replace(/\r\n?/g, "\n");

export const fetchOutline = async (text: string, signal?: AbortSignal): Promise<Outline> =>
  parseOutline(text, await (await post("/api/studio/outline", text, signal)).text());

/** The server refuses if the changes are no longer those of the outline. */
export async function applyOutline({ text, fingerprint }: Outline): Promise<void> {
  await post(`/api/studio/apply?fingerprint=${fingerprint}`, text);
}

/** Its first two columns are valid_from and valid_to. */
export interface Lane extends Table {
  label: string;
  truncated: boolean;
  /** The time of the last sample. What ends or begins later would do so only if no more came. */
  horizon?: string;
  /** Rows on which an expression failed, and why the first did. */
  rejected?: { rows: number; reason: string };
}

/** The inputs of a statement, and last its result. */
export interface Preview {
  lanes: Lane[];
}

/** The statements from `samples` on insert rows that only the preview sees. */
export const fetchPreview = async (
  text: string,
  statement: number,
  samples: number,
  signal?: AbortSignal,
): Promise<Preview> =>
  (
    await post(`/api/studio/preview?statement=${statement}&samples=${samples}`, text, signal)
  ).json() as Promise<Preview>;

/** The columns that the engine finds in a file. */
export const describeFile = async (file: Blob, format: string): Promise<Column[]> =>
  (await post(`/api/studio/describe?format=${format}`, file)).json() as Promise<Column[]>;

/** The file as JSON Lines, in the order of a column. */
export const sortFile = async (file: Blob, format: string, column: string): Promise<Blob> =>
  (await post(`/api/studio/sort?${new URLSearchParams({ format, column }).toString()}`, file)).blob();
