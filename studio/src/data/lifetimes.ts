// The geometry of the timeline: which stretch of time it shows, and which track each lifetime is drawn on.
import type { Lane, Row } from "../api/client";
import { brief, isNumeric, isTemporal, parseTime } from "../ui/format";

/** In milliseconds. A point has no length. */
export interface Stretch {
  start: number;
  end: number;
}

export interface Lifetime extends Stretch {
  row: Row;
  key: string;
  label: string;
}

export interface Band {
  lane: Lane;
  lifetimes: Lifetime[];
}

/** The column that tells apart what the rows are about: the text column that most lanes share. */
function keyColumn(lanes: Lane[]): string | undefined {
  const names = lanes
    .toReversed()
    .flatMap(({ columns }) => columns.filter(({ type }) => type === "TEXT").map(({ name }) => name));
  const uses = (name: string) => names.filter((each) => each === name).length;
  return names.toSorted((a, b) => uses(b) - uses(a))[0];
}

export function toBands(lanes: Lane[]): Band[] {
  const keyName = keyColumn(lanes);
  return lanes.map((lane) => {
    const columns = lane.columns.map((column, index) => ({ ...column, index }));
    const key = columns.find(({ name }) => name === keyName)?.index;
    const values = columns.filter(({ type, index }) => !isTemporal(type) && index !== key);
    // Numbers come first, since a short bar shows only the start of its label.
    const shown = values.toSorted((a, b) => Number(isNumeric(b.type)) - Number(isNumeric(a.type))).slice(0, 3);
    const lifetimes = lane.rows.map((row) => ({
      row,
      start: row[0] ? parseTime(row[0]) : -Infinity,
      end: row[1] ? parseTime(row[1]) : Infinity,
      key: key === undefined ? "" : (row[key] ?? "NULL"),
      label: shown.map(({ index, type }) => brief(row[index], type).slice(0, 24)).join(" · "),
    }));
    return { lane, lifetimes: lifetimes.sort((a, b) => a.start - b.start || 0) };
  });
}

export const horizonOf = (bands: Band[]): number =>
  Math.max(...bands.map(({ lane: { horizon } }) => (horizon ? parseTime(horizon) : -Infinity)));

/** When the inputs' events start, in order. */
export function arrivals(bands: Band[]): number[] {
  const inputs = bands.length > 1 ? bands.slice(0, -1) : bands;
  const starts = inputs.flatMap(({ lifetimes }) => lifetimes.map(({ start }) => start));
  const horizon = horizonOf(bands);
  return starts.filter((start) => Number.isFinite(start) && start <= horizon).sort((a, b) => a - b);
}

/** The stretch that holds `count` arrivals, up to the one that lies `back` before the last. */
export function frame(bands: Band[], starts: number[], count: number, back: number): Stretch {
  const last = Math.max(0, starts.length - 1 - back);
  const [first, newest] = [starts[Math.max(0, last + 1 - count)] ?? 0, starts[last] ?? 0];
  const ends = bands.flatMap(({ lifetimes }) => lifetimes.flatMap(({ start, end }) => [start, end]));
  const lastEnd = ends.filter(Number.isFinite).reduce((a, b) => Math.max(a, b), newest);
  const end = starts.length <= count ? lastEnd : Math.min(lastEnd, newest + (newest - first) / 4);
  const margin = (end - first) * 0.03 || 1000;
  return { start: first - margin, end: end + 2 * margin };
}

export interface Track {
  key: string;
  lifetimes: Lifetime[];
}

/** Each key has tracks of its own, as many as keep its lifetimes apart. Points share one. */
export function toTracks(lifetimes: Lifetime[], view: Stretch): Track[] {
  const byKey = new Map<string, Lifetime[][]>();
  for (const lifetime of lifetimes) {
    if (lifetime.end < view.start || lifetime.start > view.end) continue;
    const tracks = byKey.get(lifetime.key) ?? [];
    const free = tracks.find((track) => (track.at(-1)?.end ?? -Infinity) <= lifetime.start);
    if (free) free.push(lifetime);
    else tracks.push([lifetime]);
    byKey.set(lifetime.key, tracks);
  }
  return [...byKey]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([key, tracks]) => tracks.map((each) => ({ key, lifetimes: each })));
}

const SECOND = 1000;
const STEPS = [1, 5, 20, 100, 500].concat(
  [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800].map((s) => s * SECOND),
);

export function ticks({ start, end }: Stretch): { at: number; label: string }[] {
  const wanted = (end - start) / 9;
  const step = STEPS.find((each) => each >= wanted) ?? Math.ceil(wanted / 864e5) * 864e5;
  const [from, to] = step < SECOND ? [11, 23] : step < 60 * SECOND ? [11, 19] : step < 864e5 ? [11, 16] : [0, 10];
  const found = [];
  for (let at = Math.ceil(start / step) * step; at < end; at += step) {
    found.push({ at, label: new Date(at).toISOString().slice(from, to) });
  }
  return found;
}
