const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const wholeFormat = new Intl.NumberFormat("en");

export const compact = (value: number): string => compactFormat.format(Math.round(value * 10) / 10);

export const counted = (count: number, noun: string): string =>
  `${wholeFormat.format(count)} ${noun}${count === 1 ? "" : "s"}`;

function scaled(value: number, units: [number, string][]): string {
  const [size, unit] = units.findLast(([least]) => value >= least) ?? units[0] ?? [1, ""];
  const amount = value / size;
  return `${amount < 10 ? Math.round(amount * 10) / 10 : Math.round(amount)} ${unit}`;
}

export const bytes = (count: number): string =>
  scaled(count, [
    [1, "B"],
    [1e3, "kB"],
    [1e6, "MB"],
    [1e9, "GB"],
  ]);

export const duration = (seconds: number): string =>
  scaled(seconds, [
    [0.001, "ms"],
    [1, "s"],
    [60, "min"],
    [3600, "h"],
    [86400, "d"],
  ]);

export const isNumeric = (type: string): boolean => /INT(EGER)?$|^REAL|^DOUBLE|^DECIMAL/.test(type);
export const isTemporal = (type: string): boolean => type === "TIMESTAMP" || type === "DATE" || type === "TIME";

/** Milliseconds since 1970 of a TIMESTAMP as the server writes it. */
export const parseTime = (text: string): number => Date.parse(`${text.slice(0, 23).replace(" ", "T")}Z`);
export const formatTime = (ms: number): string => new Date(ms).toISOString().slice(0, 23).replace("T", " ");

/** Seconds of an INTERVAL of days and less, as the server writes it. */
export function parseInterval(text: string): number {
  const days = Number(/(-?\d+) day/.exec(text)?.[1] ?? 0);
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /(-?)(\d+):(\d+):([\d.]+)/.exec(text) ?? [];
  return days * 86400 + (sign ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/** A value short enough for a label. */
export function brief(value: string | null | undefined, type: string): string {
  if (value === null || value === undefined) return "NULL";
  const isLongNumber = (type === "DOUBLE" || type === "REAL") && value.length > 7 && Number.isFinite(Number(value));
  return isLongNumber ? String(Number(Number(value).toPrecision(Math.max(5, value.indexOf("."))))) : value;
}

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
