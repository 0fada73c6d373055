// The forms on a node. Each shows spans of the script, and edits them.
import { ChevronRight, Clock, X } from "lucide-react";
import type { KeyboardEvent, ReactNode } from "react";
import type { Input, Select, Span } from "../api/outline";
import { Code } from "../editor/Editor";
import {
  CLAUSE_WORDS,
  type ClauseName,
  declaredSpans,
  itemName,
  setClause,
  setExpression,
  setItemName,
  setJoinKind,
} from "../script/clauses";
import { findNamed, isPlaceholder } from "../script/flow";
import { closed, identifier, insertAt, literal, removeItem, replace, slice } from "../script/text";
import { disconnect } from "../script/wiring";
import { unfold, useView } from "../state/view";
import { IconButton } from "../ui/controls";
import { type Action, actionFor } from "../ui/Menu";
import { keepPolicy, soleSelect } from "./actions";
import { useCard } from "./card-context";
import { GroupByDialog } from "./ColumnDialogs";
import { Field } from "./Field";

function Fold({ title, summary, children }: { title: string; summary: string | number; children: ReactNode }) {
  const { node } = useCard();
  const isOpen = useView((view) => view.open[node.id]?.[title] ?? false);
  return (
    <section className="part">
      <button
        className="fold"
        aria-label={title}
        aria-expanded={isOpen}
        onClick={() => unfold(node.id, title, !isOpen)}
      >
        <ChevronRight />
        <span>{title}</span>
        {!isOpen && <span className="summary">{summary}</span>}
      </button>
      {isOpen && <div className="lines">{children}</div>}
    </section>
  );
}

function Line({ word, onRemove, children }: { word?: string; onRemove?: () => void; children: ReactNode }) {
  return (
    <div className={word === "ON" ? "line tight" : "line"}>
      {word && <span className="word">{word}</span>}
      {children}
      {onRemove && <IconButton icon={X} label="Remove" className="remove nodrag" onClick={onRemove} />}
    </div>
  );
}

/** Any span of SQL, edited as it is. */
function SpanField({ label, span, isLong }: { label: string; span: Span; isLong?: boolean }) {
  const { text } = useCard().outline;
  return <Field label={label} isLong={isLong} value={slice(text, span)} edit={(sql) => [replace(span, closed(sql))]} />;
}

const windowText = (text: string, input: Input) => input.windows.map((window) => slice(text, window)).join(" ");

function InputLine({ input }: { input: Input }) {
  const card = useCard();
  const { outline, node } = card;
  const source = findNamed(outline, input.name.text);
  const policy = keepPolicy(card, input);
  const actions: Action[] = [policy];
  if (source)
    actions.push({ label: "Disconnect", run: () => card.change(disconnect(outline, source, node.statement)) });
  const onKeyDown = (event: KeyboardEvent) => {
    if (!actionFor(event, [policy])) return;
    event.stopPropagation();
    event.preventDefault();
    policy.run();
  };
  return (
    <div className="line" onKeyDown={onKeyDown} onContextMenu={(event) => card.openMenu(event, actions)}>
      <button
        className={`field name ${isPlaceholder(input.name.text) ? "vacant" : ""}`}
        aria-label={`Input ${input.name.text}`}
        onClick={(event) => card.openMenu(event, actions)}
      >
        {input.name.text}
        {input.alias && <span className="muted"> as {input.alias.text}</span>}
      </button>
      {input.windows.length > 0 ? (
        <button className="chip nodrag" title="Keep Policy" onClick={policy.run}>
          {windowText(outline.text, input)}
        </button>
      ) : (
        <IconButton icon={Clock} label="Keep Policy" className="nodrag" onClick={policy.run} />
      )}
    </div>
  );
}

function Inputs({ inputs }: { inputs: Input[] }) {
  const { text } = useCard().outline;
  const connected = inputs.filter(({ name }) => !isPlaceholder(name.text));
  const windows = connected.map((input) => windowText(text, input)).filter(Boolean);
  const summary = windows.length > 0 ? windows.join(", ") : connected.map(({ name }) => name.text).join(", ");
  return (
    <Fold title="Inputs" summary={summary || "none"}>
      {inputs.map((input, i) => (
        <InputLine key={i} input={input} />
      ))}
    </Fold>
  );
}

function Items({ select }: { select: Select }) {
  const { outline, node, change } = useCard();
  const { items } = select;
  const isAll = items.length === 1 && items[0]?.star;
  return (
    <Fold title="Column Expressions" summary={isAll ? "all" : (node.statement.columns ?? items).length}>
      {items.map((item, i) => {
        const name = itemName(item);
        const type = node.statement.columns?.find((column) => column.name === name)?.type;
        return (
          <Line key={i} onRemove={items.length > 1 ? () => change(removeItem(outline.text, items, i)) : undefined}>
            <div className="item">
              {!item.star && (
                <div className="line">
                  <Field
                    isPlain
                    className="name"
                    label={`Name of column ${i + 1}`}
                    value={name ?? ""}
                    placeholder="unnamed"
                    edit={(typed) => setItemName(outline, item, typed)}
                  />
                  <span className="type">{type}</span>
                </div>
              )}
              <Field
                label={`Expression of column ${i + 1}`}
                value={slice(outline.text, item.expression)}
                edit={(sql) => setExpression(outline, item, sql)}
              />
            </div>
          </Line>
        );
      })}
    </Fold>
  );
}

function ClauseLine({ select, name }: { select: Select; name: ClauseName }) {
  const { outline, change, openDialog } = useCard();
  const clause = select[name];
  if (!clause) return null;
  const [word, body] = [CLAUSE_WORDS[name], slice(outline.text, clause.body)];
  const edit = (sql: string) => setClause(outline.text, select, name, sql);
  const choose = () => openDialog(<GroupByDialog />);
  return (
    <Line word={word} onRemove={() => change(edit(""))}>
      {name === "groupBy" ? (
        <button
          className={`field ${isPlaceholder(body) ? "vacant" : ""}`}
          aria-label={`${word}: ${body}`}
          title="Double-click to choose columns"
          onDoubleClick={choose}
          onClick={(event) => event.detail === 0 && choose()}
        >
          <Code text={body} />
        </button>
      ) : (
        <Field label={word} value={body} edit={edit} />
      )}
    </Line>
  );
}

const JOINS = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN"];

function JoinLines({ input }: { input: Input }) {
  const { outline, change, openMenu } = useCard();
  const { join, name, alias } = input;
  if (!join) return null;
  const words = slice(outline.text, join.words);
  const kinds = JOINS.map((label) => ({ label, run: () => change(setJoinKind(outline.text, input, label)) }));
  const using = { from: input.to + slice(outline.text, { from: input.to, to: join.end }).search(/\S|$/), to: join.end };
  return (
    <>
      <Line>
        <button className="chip nodrag" title="Kind of join" onClick={(event) => openMenu(event, kinds)}>
          {words === "," ? "CROSS JOIN" : words.toUpperCase()}
        </button>
        <span className={`field name ${isPlaceholder(name.text) ? "vacant" : ""}`}>
          {name.text}
          {alias && <span className="muted"> as {alias.text}</span>}
        </span>
      </Line>
      {join.end > input.to && (
        <Line word={join.on && "ON"}>
          <SpanField label={`Condition of ${(alias ?? name).text}`} span={join.on ?? using} />
        </Line>
      )}
    </>
  );
}

function SelectParts({ select }: { select: Select }) {
  const { outline, node } = useCard();
  const { apply, inputs, groupBy } = select;
  const hasGroupClauses = groupBy ?? select.groupFilter ?? select.having;
  return (
    <>
      <Inputs inputs={inputs} />
      {(apply ?? select.where ?? inputs[1]) && (
        <div className="part lines">
          {inputs.map((input, i) => (
            <JoinLines key={i} input={input} />
          ))}
          {apply && (
            <>
              <Line word="FOR EACH">
                <SpanField label="Keys" span={apply.keys} />
              </Line>
              <SpanField isLong label="Branch" span={apply.branch} />
            </>
          )}
          <ClauseLine select={select} name="where" />
        </div>
      )}
      {hasGroupClauses && (
        <Fold
          title="Group Clauses"
          summary={groupBy ? slice(outline.text, groupBy.body).replace(/[\p{L}\d_]+\./gu, "") : ""}
        >
          <ClauseLine select={select} name="groupFilter" />
          <ClauseLine select={select} name="groupBy" />
          <ClauseLine select={select} name="having" />
        </Fold>
      )}
      {(!["filter", "sink", "apply"].includes(node.kind) || !select.items[0]?.star || select.items[1]) && (
        <Items select={select} />
      )}
    </>
  );
}

function Declaration() {
  const { outline, node, change } = useCard();
  const { statement } = node;
  const { declared = [], columns = [], clauses } = statement;
  const removal = (i: number) => () => change(removeItem(outline.text, declaredSpans(statement), i));
  const isBare = clauses?.from === clauses?.to;
  return (
    <>
      <Fold title="Columns" summary={declared.length || columns.length}>
        {declared.map(({ name, type }, i) => (
          <Line key={i} onRemove={declared.length > 1 ? removal(i) : undefined}>
            <Field
              isPlain
              className="name"
              label={`Name of column ${i + 1}`}
              value={name.text}
              edit={(typed) => [replace(name, identifier(outline, typed))]}
            />
            <SpanField label={`Type of column ${i + 1}`} span={type} />
          </Line>
        ))}
        {declared.length === 0 &&
          columns.map(({ name, type }) => (
            <Line key={name}>
              <span className="field name">{name}</span>
              <span className="type">{type}</span>
            </Line>
          ))}
      </Fold>
      {clauses && !(isBare && node.kind === "table") && (
        <div className="part lines">
          <Field
            label="Clauses"
            value={slice(outline.text, clauses)}
            placeholder={`EVENT TIME ${statement.eventTime ?? "ARRIVAL"}`}
            edit={(sql) => [isBare ? insertAt(clauses.from, ` ${closed(sql)}`) : replace(clauses, closed(sql))]}
          />
        </div>
      )}
    </>
  );
}

function Destination() {
  const { clauses, path } = useCard().node.statement;
  const { text } = useCard().outline;
  if (!clauses) return null;
  const isOnlyPath = path && path.to === clauses.to && slice(text, path).startsWith("'");
  return (
    <div className="part lines">
      {isOnlyPath ? (
        <Line word="TO">
          <Field
            isPlain
            className="path"
            label="Destination"
            value={path.text}
            edit={(typed) => [replace(path, literal(typed))]}
          />
        </Line>
      ) : (
        <SpanField label="Destination" span={clauses} />
      )}
    </div>
  );
}

function Query() {
  const card = useCard();
  const { statement } = card.node;
  const select = soleSelect(card);
  if (select) return <SelectParts select={select} />;
  if (statement.selects) return <Inputs inputs={statement.selects.flatMap(({ inputs }) => inputs)} />;
  return (
    <div className="part lines">
      <SpanField isLong label="SQL" span={statement.query ?? statement} />
    </div>
  );
}

export function Parts() {
  const { statement } = useCard().node;
  const isDeclared =
    statement.parsed && !statement.query && (statement.kind === "stream" || statement.kind === "table");
  if (isDeclared) return <Declaration />;
  return (
    <>
      <Query />
      {statement.kind === "sink" && <Destination />}
    </>
  );
}
