// One node of the canvas.
import { Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import { ArrowRight, Braces, Ellipsis, Plus, SquareFunction } from "lucide-react";
import { memo, type ReactElement, useEffect, useRef, useState } from "react";
import type { Change } from "../api/outline";
import { useLatest } from "../editor/Editor";
import { type FlowNode, nextStep, nodeId } from "../script/flow";
import { rename } from "../script/wiring";
import { commit, useFlow } from "../state/draft";
import { report } from "../state/notices";
import { carryOver, unfold, useView } from "../state/view";
import { IconButton, Problem } from "../ui/controls";
import { actionFor, type KeyPress, Menu, menuAt, type MenuSpec } from "../ui/Menu";
import { clauseActions, columnActions, nodeActions } from "./actions";
import { type CardApi, CardContext, useCard } from "./card-context";
import { Field } from "./Field";
import { KINDS } from "./kinds";
import { Meter } from "./Meter";
import { Tile } from "./Palette";
import { Parts } from "./Parts";

export type CardNode = Node<FlowNode & Record<string, unknown>, "card">;

const BADGES: Record<Change["action"], string> = { create: "new", replace: "edited", restart: "restarts", drop: "" };

function Header() {
  const card = useCard();
  const { outline, node, openMenu } = card;
  const { statement } = node;
  const look = KINDS[node.kind];
  const showsResult = statement.result && statement.result !== "table";
  return (
    <header>
      <button className="symbol" aria-label="Rename" disabled={!statement.name} onClick={() => card.setEditing("Name")}>
        <Tile {...look} />
      </button>
      <div className="card-title">
        {statement.name ? (
          <Field
            isPlain
            label="Name"
            value={node.title}
            edit={(name) => rename(outline, statement, name)}
            onCommit={(name) => carryOver(node.id, nodeId(name))}
          />
        ) : (
          <span className="field">{node.title}</span>
        )}
        <div className="card-kind">
          {look.label}
          {showsResult && ` · ${statement.result}`}
          {node.change && <span className="badge">{BADGES[node.change.action]}</span>}
        </div>
      </div>
      {card.editing !== "Name" && <Toolbar />}
      <IconButton
        icon={Ellipsis}
        label="More"
        className="nodrag"
        onClick={(event) => openMenu(event, nodeActions(card))}
      />
    </header>
  );
}

function Toolbar() {
  const card = useCard();
  const [columns, clauses] = [columnActions(card), clauseActions(card)];
  const [only, second] = columns;
  if (!only && clauses.length === 0) return null;
  return (
    <div className="card-toolbar nodrag">
      {only && !second && <IconButton icon={Plus} label={only.label} onClick={only.run} />}
      {second && (
        <IconButton
          icon={SquareFunction}
          label="Add Column Expression"
          onClick={(event) => card.openMenu(event, columns)}
        />
      )}
      {clauses.length > 0 && (
        <IconButton
          icon={Braces}
          label={card.node.kind === "aggregate" ? "Add Group Clause" : "Add Clause"}
          onClick={(event) => card.openMenu(event, clauses)}
        />
      )}
    </div>
  );
}

function Status() {
  const { outline, node, editing } = useCard();
  const { error, waitsFor } = node.statement;
  const step = nextStep(outline, node.statement) ?? (waitsFor && `Waiting for ${waitsFor}`);
  if (step) {
    return (
      <div className="next-step">
        <ArrowRight />
        {step}
      </div>
    );
  }
  if (error) return editing ? null : <Problem {...error} />;
  return <Meter />;
}

export const Card = memo(function Card({ data: node }: NodeProps<CardNode>) {
  const { outline } = useFlow();
  const [editing, setEditing] = useState<string>();
  const [menu, setMenu] = useState<MenuSpec>();
  const [dialog, openDialog] = useState<ReactElement>();
  const element = useRef<HTMLDivElement>(null);

  const card: CardApi = {
    outline,
    node,
    editing,
    setEditing,
    openDialog,
    openMenu: (event, actions) => {
      useView.setState({ selected: node.id });
      setMenu(menuAt(event, actions));
    },
    change: (edit, part) => void commit(outline, edit, () => part && unfold(node.id, part)).catch(report),
  };
  const onKeyDown = (event: KeyPress) => {
    const action = actionFor(event, [...nodeActions(card), ...columnActions(card), ...clauseActions(card)]);
    if (!action) return;
    event.preventDefault();
    action.run();
  };

  // React Flow gives the focus to its own element around the card, whose keys never reach the card.
  const latest = useLatest(onKeyDown);
  useEffect(() => {
    const wrapper = element.current?.parentElement;
    const listener = (event: KeyboardEvent) => event.target === wrapper && latest.current(event);
    wrapper?.addEventListener("keydown", listener);
    return () => wrapper?.removeEventListener("keydown", listener);
  }, [latest]);

  const { statement } = node;
  const hasFailed = statement.error && !nextStep(outline, statement);
  const takesInput = statement.query !== undefined || statement.kind === "table" || statement.references.length > 0;
  return (
    <CardContext value={card}>
      <div
        ref={element}
        className={`card ${hasFailed ? "failed" : ""}`}
        onKeyDown={onKeyDown}
        onContextMenu={(event) => card.openMenu(event, nodeActions(card))}
      >
        <Header />
        <Parts />
        <Status />
        <Handle type="target" position={Position.Left} isConnectable={takesInput} />
        <Handle type="source" id="out" position={Position.Right} isConnectable={statement.name !== undefined} />
        <Handle type="source" id="body" position={Position.Right} className="whole" />
      </div>
      {menu && <Menu {...menu} onClose={() => setMenu(undefined)} />}
      {dialog}
    </CardContext>
  );
});
