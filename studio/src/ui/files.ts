import Papa from "papaparse";
import type { Table } from "../api/client";

export function download(name: string, text: string, type: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** What a spreadsheet would run. A number with a sign is only a number. */
const FORMULA = /^(?![+-]\d+(\.\d+)?(e[+-]?\d+)?$)(\s*[=+\-@＝＋－＠]|[\t\r\n])/;

export function downloadCsv(name: string, { columns, rows }: Table): void {
  const lines = [columns.map((column) => column.name), ...rows];
  // Quotes keep a cell whole in a spreadsheet that parts cells at semicolons or tabs.
  const quotes = (value: unknown) => typeof value === "string" && /[;\t]/.test(value);
  download(`${name}.csv`, `${Papa.unparse(lines, { escapeFormulae: FORMULA, quotes })}\r\n`, "text/csv");
}

export function chooseFile(accept: string, take: (file: File) => void): void {
  const input = document.createElement("input");
  input.type = "file";
  input.accept = accept;
  input.onchange = () => input.files?.[0] && take(input.files[0]);
  input.click();
}
