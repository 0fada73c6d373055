// What a node's menus offer. A key works in the open menu, and on the node itself.
import type { Input, Select } from "../api/outline";
import { type ClauseName, declaredSpans, itemNames, setClause, unusedName } from "../script/clauses";
import { addItems, insertAt } from "../script/text";
import { freshName, removeNode } from "../script/wiring";
import { revealInScript, showTab } from "../state/view";
import type { Action } from "../ui/Menu";
import type { CardApi } from "./card-context";
import { ConnectDialog, CopyColumnsDialog, GroupByDialog } from "./ColumnDialogs";
import { KeepPolicyDialog } from "./KeepPolicyDialog";

/** The node's one SELECT, if it has forms for one. */
export function soleSelect({ node }: CardApi): Select | undefined {
  const { selects } = node.statement;
  return selects?.length === 1 ? selects[0] : undefined;
}

export function columnActions(card: CardApi): Action[] {
  const { outline, node, change } = card;
  const select = soleSelect(card);
  const { declared } = node.statement;
  if (declared?.length) {
    const name = unusedName(
      "column",
      declared.map((column) => column.name.text),
      "1",
    );
    const spans = declaredSpans(node.statement);
    return [
      { label: "Add Column", key: "a", run: () => change(addItems(outline.text, spans, [`${name} TEXT`]), "Columns") },
    ];
  }
  if (!select || select.apply) return [];
  const item = `${node.kind === "aggregate" ? "count(*)" : "1"} AS ${unusedName("column", itemNames(select), "1")}`;
  const add = () => change(addItems(outline.text, select.items, [item]), "Column Expressions");
  return [
    { label: "Column Expression", key: "a", run: add },
    { label: "Copy Columns from Input", key: "c", run: () => card.openDialog(<CopyColumnsDialog />) },
  ];
}

export function clauseActions(card: CardApi): Action[] {
  const select = soleSelect(card);
  if (!select) return [];
  const condition = (name: ClauseName, label: string, key: string): Action[] => {
    const edit = setClause(card.outline.text, select, name, "unassigned_condition");
    return select[name] ? [] : [{ label, key, run: () => card.change(edit, "Group Clauses") }];
  };
  const groups = card.node.kind === "aggregate";
  return [
    ...(groups ? condition("groupFilter", "Group Filter Clause", "g") : []),
    ...(select.apply ? [] : [{ label: "Group By Clause", key: "b", run: () => card.openDialog(<GroupByDialog />) }]),
    ...(groups ? condition("having", "Having Clause", "h") : []),
    ...condition("where", "Where Clause", "w"),
  ];
}

export const keepPolicy = (card: CardApi, input: Input): Action => ({
  label: "Keep Policy",
  key: "k",
  run: () => card.openDialog(<KeepPolicyDialog input={input} />),
});

export function nodeActions(card: CardApi): Action[] {
  const { outline, node, change } = card;
  const { statement } = node;
  const input = statement.selects?.[0]?.inputs[0];
  const saveAsView = () => change([insertAt(statement.from, `CREATE VIEW ${freshName(outline, "view", "1")} AS\n`)]);
  const actions = [
    statement.name && { label: "Rename", key: "F2", run: () => card.setEditing("Name") },
    statement.kind === "query" && { label: "Save as View", run: saveAsView },
    statement.query && { label: "Connect Input", key: "i", run: () => card.openDialog(<ConnectDialog />) },
    input && keepPolicy(card, input),
    { label: "Show Timeline", key: "t", run: () => showTab("timeline") },
    { label: "Show in Script", key: "s", run: () => revealInScript(statement.from) },
    { label: "Delete", key: "Delete", run: () => change(removeNode(outline, statement)) },
  ];
  return actions.filter((action) => typeof action === "object");
}
