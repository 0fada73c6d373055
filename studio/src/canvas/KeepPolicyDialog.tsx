import { useState } from "react";
import type { Input } from "../api/outline";
import { setWindow } from "../script/clauses";
import { slice } from "../script/text";
import { commit } from "../state/draft";
import { Dialog } from "../ui/Dialog";
import { useCard } from "./card-context";

const POLICIES = {
  none: ["None", "Each event keeps its own lifetime."],
  range: ["Time", "Each event lives this long."],
  rows: ["Rows", "Only the latest events live."],
  all: ["All", "Every event lives for ever."],
  other: ["Window", "Any other window, such as [HOP 10 MINUTES EVERY 1 MINUTE] or [SESSION 30 MINUTES]."],
} as const;
type Policy = keyof typeof POLICIES;

export function KeepPolicyDialog({ input }: { input: Input }) {
  const { outline, openDialog } = useCard();
  const { text } = outline;
  const [first, second] = input.windows;
  const initial = second ? "other" : (first?.kind ?? "none");
  const written = input.windows.map((window) => slice(text, window)).join(" ");
  const [policy, setPolicy] = useState<Policy>(initial);
  const [values, setValues] = useState({
    time: first?.size && initial === "range" ? slice(text, first.size) : "",
    rows: String(first?.rows ?? ""),
    per: first?.partition ? slice(text, first.partition) : "",
    window: written,
  });

  const time = values.time.trim();
  const windows: Record<Policy, string> = {
    none: "",
    range: /^[\d.]+\s*[a-z]+$/i.test(time)
      ? `KEEP ${time.toUpperCase().replace(/(\d)([A-Z])/, "$1 $2")}`
      : `[RANGE ${time}]`,
    rows: `KEEP ${values.rows.trim()} ROWS${values.per.trim() && ` PER (${values.per.trim()})`}`,
    all: "KEEP ALL",
    other: values.window.trim(),
  };

  const entry = (name: keyof typeof values, label: string, placeholder: string) => (
    <input
      className="mono"
      aria-label={label}
      placeholder={placeholder}
      required={name !== "per"}
      value={values[name]}
      onChange={({ target }) => setValues({ ...values, [name]: target.value })}
    />
  );
  const entries = {
    none: null,
    range: entry("time", "Duration", "30 seconds"),
    rows: (
      <>
        {entry("rows", "Number of rows", "100")} per {entry("per", "Per columns", "columns, if any")}
      </>
    ),
    all: null,
    other: entry("window", "Window text", "[TUMBLE 1 MINUTE]"),
  };

  return (
    <Dialog
      title="Keep Policy"
      subtitle={`How long each event of ${input.name.text} counts.`}
      onConfirm={() => commit(outline, setWindow(text, input, windows[policy]))}
      onClose={() => openDialog(undefined)}
    >
      <div className="policies">
        {(Object.keys(POLICIES) as Policy[]).map((each) => (
          <div key={each} className={each === policy ? "chosen" : ""}>
            <label>
              <input
                type="radio"
                name="policy"
                aria-label={POLICIES[each][0]}
                checked={each === policy}
                onChange={() => setPolicy(each)}
              />
              <strong>{POLICIES[each][0]}</strong>
              <span className="muted">{POLICIES[each][1]}</span>
            </label>
            {each === policy && entries[each] && <div className="row">{entries[each]}</div>}
          </div>
        ))}
      </div>
    </Dialog>
  );
}
