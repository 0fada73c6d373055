import { push } from "../api/client";
import { notify } from "../state/notices";
import { counted } from "../ui/format";

const CONTENT_TYPES = { csv: "text/csv", tsv: "text/tab-separated-values", jsonl: "application/x-ndjson" };

export const formatOf = ({ name }: File): keyof typeof CONTENT_TYPES =>
  /\.(jsonl?|ndjson)$/i.test(name) ? "jsonl" : /\.tsv$/i.test(name) ? "tsv" : "csv";

export async function feed(name: string, file: File): Promise<void> {
  const rows = await push(name, file, CONTENT_TYPES[formatOf(file)]);
  notify(`Sent ${counted(rows, "row")} to ${name}`);
}
