import { type ChangeEvent, useState } from "react";
import type { Select } from "../api/outline";
import { copyColumns, qualified, setClause } from "../script/clauses";
import { inputColumns, isPlaceholder } from "../script/flow";
import { sameName, slice } from "../script/text";
import { connect } from "../script/wiring";
import { commit } from "../state/draft";
import { unfold } from "../state/view";
import { Dialog } from "../ui/Dialog";
import { useCard } from "./card-context";

function useForm() {
  const { outline, node, openDialog } = useCard();
  const select = node.statement.selects?.[0] as Select;
  const columns = inputColumns(outline, node.statement).map((column) => ({
    ...column,
    sql: qualified(outline, column),
  }));
  /** Whether the SQL names the column, with or without its input. */
  const means = (sql: string, column: (typeof columns)[number]) =>
    sameName(sql, column.sql) || sameName(sql, column.name);
  return { outline, node, select, columns, means, onClose: () => openDialog(undefined) };
}

const NO_COLUMNS = <p className="muted">Connect an input that has no errors, and its columns show here.</p>;

export function CopyColumnsDialog() {
  const { outline, node, select, columns, means, onClose } = useForm();
  const [chosen, setChosen] = useState<string[]>([]);
  const present = select.items.map(({ expression }) => slice(outline.text, expression));
  const offered = columns.filter((column) => !present.some((sql) => means(sql, column)));
  const selectAll = () => setChosen(offered.map(({ sql }) => sql));
  const edit = () =>
    copyColumns(
      outline,
      select,
      offered.filter(({ sql }) => chosen.includes(sql)),
    );
  return (
    <Dialog
      title="Copy Columns from Input"
      subtitle={`The checked columns are added to ${node.title}.`}
      isDisabled={chosen.length === 0}
      onConfirm={() => commit(outline, edit(), () => unfold(node.id, "Column Expressions"))}
      onClose={onClose}
      onKeyDown={(event) => {
        if (!event.altKey || event.code !== "KeyS") return;
        event.preventDefault();
        selectAll();
      }}
    >
      <div className="row">
        <button type="button" className="button" aria-keyshortcuts="Alt+S" onClick={selectAll}>
          Select All <kbd aria-hidden>Alt+S</kbd>
        </button>
        <button type="button" className="button" onClick={() => setChosen([])}>
          Select None
        </button>
      </div>
      {columns.length === 0 && NO_COLUMNS}
      <div className="choices">
        {columns.map((column) => {
          const { sql, type } = column;
          const isPresent = !offered.includes(column);
          return (
            <label key={sql}>
              <input
                type="checkbox"
                aria-label={sql}
                disabled={isPresent}
                checked={isPresent || chosen.includes(sql)}
                onChange={({ target }) =>
                  setChosen(target.checked ? [...chosen, sql] : chosen.filter((each) => each !== sql))
                }
              />
              <code>{sql}</code>
              <span className="type">{type}</span>
            </label>
          );
        })}
      </div>
    </Dialog>
  );
}

interface ListProps {
  label: string;
  options: string[];
  marked: string[];
  onMark: (marked: string[]) => void;
  onPick: () => void;
}

function List({ label, options, marked, onMark, onPick }: ListProps) {
  const onChange = ({ target }: ChangeEvent<HTMLSelectElement>) =>
    onMark([...target.selectedOptions].map(({ value }) => value));
  return (
    <label className="stack">
      {label}
      <select multiple size={9} aria-label={label} value={marked} onChange={onChange} onDoubleClick={onPick}>
        {options.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}

export function GroupByDialog() {
  const { outline, node, select, columns, means, onClose } = useForm();
  const written = select.keys.map((key) => slice(outline.text, key));
  const [keys, setKeys] = useState(written.filter((key) => !isPlaceholder(key)));
  const [marked, setMarked] = useState<string[]>([]);
  const [expression, setExpression] = useState("");
  const available = columns.filter((column) => !keys.some((key) => means(key, column))).map(({ sql }) => sql);
  const move = (next: string[]) => {
    setKeys(next);
    setMarked([]);
  };
  const add = () => move([...keys, ...available.filter((sql) => marked.includes(sql))]);
  const take = () => move(keys.filter((key) => !marked.includes(key)));
  const body = [...keys, expression.trim()].filter(Boolean).join(", ");
  const edit = body === written.join(", ") ? [] : setClause(outline.text, select, "groupBy", body);
  return (
    <Dialog
      title="GROUP BY"
      subtitle={`${node.title} has one row for each group.`}
      onConfirm={() => commit(outline, edit, () => unfold(node.id, "Group Clauses"))}
      onClose={onClose}
    >
      {columns.length === 0 && NO_COLUMNS}
      <div className="transfer">
        <List label="Input columns" options={available} marked={marked} onMark={setMarked} onPick={add} />
        <div className="stack">
          <button
            type="button"
            className="button"
            disabled={!available.some((sql) => marked.includes(sql))}
            onClick={add}
          >
            Add &gt;&gt;
          </button>
          <button type="button" className="button" disabled={!keys.some((key) => marked.includes(key))} onClick={take}>
            &lt;&lt; Remove
          </button>
        </div>
        <List label="Group by" options={keys} marked={marked} onMark={setMarked} onPick={take} />
      </div>
      <label className="stack">
        And by an expression
        <input
          className="mono"
          placeholder="date_trunc('hour', ts)"
          value={expression}
          onChange={({ target }) => setExpression(target.value)}
        />
      </label>
    </Dialog>
  );
}

/** The Connector, for the keyboard. */
export function ConnectDialog() {
  const { outline, node, onClose } = useForm();
  const sources = outline.statements.filter(
    (statement) => statement !== node.statement && ["stream", "table", "view"].includes(statement.kind),
  );
  const [index, setIndex] = useState(0);
  const source = sources[index];
  return (
    <Dialog
      title="Connect Input"
      isDisabled={!source}
      onConfirm={async () => source && commit(outline, connect(outline, source, node.statement))}
      onClose={onClose}
    >
      <label className="stack">
        {node.title} reads
        <select value={index} onChange={({ target }) => setIndex(Number(target.value))}>
          {sources.map(({ name }, i) => (
            <option key={i} value={i}>
              {name?.text}
            </option>
          ))}
        </select>
      </label>
    </Dialog>
  );
}
