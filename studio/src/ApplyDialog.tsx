import type { Change, Outline } from "./api/outline";
import { nextStep } from "./script/flow";
import { apply } from "./state/draft";
import { notify } from "./state/notices";
import { Problem } from "./ui/controls";
import { Dialog } from "./ui/Dialog";
import { counted, sentence } from "./ui/format";

const losesRows = ({ action, kind }: Change) => kind === "table" && action !== "create";

function consequence(change: Change): string {
  const { action, kind, cause, renames } = change;
  if (renames) return `Begins ${renames} anew; the old file is renamed`;
  if (losesRows(change)) return "Its rows are deleted";
  if (action === "restart") return `Depends on ${cause}`;
  if (action === "replace" && kind === "sink") return "Starts again, and keeps what it has written";
  if (action === "replace") return kind === "cube" ? "Is built again" : "Starts again, with no rows";
  return "";
}

export function ApplyDialog({ outline, onClose }: { outline: Outline; onClose: () => void }) {
  const { changes, statements } = outline;
  const faulty = statements.filter(({ error }) => error);
  const skipped = statements.filter(({ applies }) => !applies).length;
  const restarts = changes.some(({ action }) => action === "replace" || action === "restart");
  const subtitle = restarts
    ? "What restarts forgets its state, and runs on the rows that arrive from then on. The rest keeps running."
    : changes.length > 0
      ? "Nothing restarts."
      : "Only the text is saved. Nothing restarts.";
  return (
    <Dialog
      title={faulty.length > 0 ? "The draft is not ready" : "Apply the draft"}
      subtitle={faulty.length > 0 ? "Nothing is applied until every statement is right." : subtitle}
      confirm="Apply"
      isDisabled={faulty.length > 0}
      isDangerous={changes.some(losesRows)}
      onConfirm={() => apply(outline).then(() => notify("The draft is running"))}
      onClose={onClose}
    >
      {faulty.map((statement) => (
        <Problem
          key={statement.from}
          message={statement.name ? `In ${statement.name.text}` : "In a statement"}
          hint={nextStep(outline, statement) ?? statement.error?.message}
        />
      ))}
      {faulty.length === 0 && changes.length > 0 && (
        <ul className="choices changes">
          {changes.map((change, i) => (
            <li key={i}>
              <span className={`action ${change.action}`}>{sentence(change.action)}</span>
              <strong>{change.name}</strong>
              <span className="muted grow">{change.kind}</span>
              <span className={losesRows(change) || change.renames ? "warning" : "muted"}>{consequence(change)}</span>
            </li>
          ))}
        </ul>
      )}
      {faulty.length === 0 && skipped > 0 && (
        <p className="muted">
          {counted(skipped, "other statement")} in the script will not run. Applying runs definitions, and the INSERT
          and COPY statements that fill what it makes.
        </p>
      )}
    </Dialog>
  );
}
