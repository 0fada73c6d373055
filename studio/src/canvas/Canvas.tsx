import {
  Background,
  BaseEdge,
  type Dimensions,
  type Edge,
  type EdgeProps,
  getBezierPath,
  type NodeChange,
  type OnConnectEnd,
  Panel,
  ReactFlow,
  useReactFlow,
  type XYPosition,
} from "@xyflow/react";
import { Maximize, Minus, Network, Plus } from "lucide-react";
import { type DragEvent, type KeyboardEvent, type MouseEvent, useEffect, useMemo, useState } from "react";
import { feed } from "../data/feed";
import { type FlowNode, nodeId } from "../script/flow";
import { append, connect, disconnect, freshName, type NewKind, template } from "../script/wiring";
import { commit, useFlow } from "../state/draft";
import { report } from "../state/notices";
import { rates, useStats } from "../state/stats";
import { useView } from "../state/view";
import { IconButton } from "../ui/controls";
import { Card, type CardNode } from "./Card";
import { FIT, useFraming } from "./framing";
import { KINDS } from "./kinds";
import { layOut, NODE_WIDTH } from "./layout";
import { KIND_TYPE, Palette } from "./Palette";
import { Welcome } from "./Welcome";

/** It moves while rows flow through it. */
function Wire(props: EdgeProps) {
  const [path] = getBezierPath(props);
  const isFlowing = useStats((all) => {
    const stats = all[props.source];
    return stats !== undefined && props.target in all && (rates(stats).at(-1) ?? 0) > 0;
  });
  return <BaseEdge path={path} className={isFlowing ? "flowing" : ""} />;
}

const NODE_TYPES = { card: Card };
const EDGE_TYPES = { default: Wire };

const nodeIdAt = (x: number, y: number) =>
  document.elementFromPoint(x, y)?.closest<HTMLElement>(".react-flow__node")?.dataset.id;

export function Canvas() {
  const flow = useFlow();
  const { outline } = flow;
  const byHand = useView((view) => view.positions);
  const selected = useView((view) => view.selected);
  const tool = useView((view) => view.tool);
  const [sizes, setSizes] = useState<Record<string, Dimensions>>({});
  const [selectedEdge, selectEdge] = useState<string>();
  const { screenToFlowPosition, fitView, zoomIn, zoomOut } = useReactFlow();

  const positions = useMemo(() => layOut(flow, sizes, byHand), [flow, sizes, byHand]);
  const nodes = useMemo(
    () =>
      flow.nodes.map((node): CardNode => ({
        id: node.id,
        type: "card",
        data: node as CardNode["data"],
        position: positions[node.id] ?? { x: 0, y: 0 },
        measured: sizes[node.id],
        selected: node.id === selected,
        ariaLabel: `${KINDS[node.kind].label} ${node.title}`,
      })),
    [flow, positions, sizes, selected],
  );
  const byId = useMemo(() => new Map<string | undefined, FlowNode>(flow.nodes.map((node) => [node.id, node])), [flow]);
  const edges = useMemo(
    () =>
      flow.edges.map(({ source, target }): Edge => {
        const id = `${source} ${target}`;
        const ariaLabel = `${byId.get(source)?.title} to ${byId.get(target)?.title}`;
        return { id, source, target, sourceHandle: "out", selected: id === selectedEdge, ariaLabel };
      }),
    [flow, byId, selectedEdge],
  );

  useFraming(flow, sizes, positions);

  // A node that was just added or connected takes the keys, as soon as it is on screen.
  const [awaitsFocus, setAwaitsFocus] = useState<string>();
  useEffect(() => {
    if (!awaitsFocus || !sizes[awaitsFocus]) return;
    const frame = requestAnimationFrame(() => {
      document.querySelector<HTMLElement>(`[data-id="${CSS.escape(awaitsFocus)}"]`)?.focus({ preventScroll: true });
      setAwaitsFocus(undefined);
    });
    return () => cancelAnimationFrame(frame);
  }, [awaitsFocus, sizes]);

  const onNodesChange = (changes: NodeChange<CardNode>[]) => {
    for (const change of changes) {
      if (change.type === "dimensions" && change.dimensions) {
        const { id, dimensions } = change;
        setSizes((known) => ({ ...known, [id]: dimensions }));
      } else if (change.type === "position" && change.position) {
        useView.setState({ positions: { ...positions, [change.id]: change.position } });
      } else if (change.type === "select" && change.selected) {
        useView.setState({ selected: change.id });
      }
    }
  };

  const add = (kind: NewKind, at?: XYPosition) => {
    const name = freshName(outline, kind === "sql" ? "query" : kind, "1");
    const id = nodeId(name);
    const spot = at && screenToFlowPosition(at);
    const place = () =>
      useView.setState({
        tool: undefined,
        selected: id,
        ...(spot && { positions: { ...positions, [id]: { x: spot.x - NODE_WIDTH / 2, y: spot.y - 24 } } }),
      });
    commit(outline, append(outline, template(kind, name)), place).then(() => setAwaitsFocus(id), report);
  };

  const rewire = async (edit: typeof connect, from?: string, to?: string) => {
    const [source, target] = [byId.get(from), byId.get(to)];
    if (!source || !target || source === target) return;
    await commit(outline, edit(outline, source.statement, target.statement));
    useView.setState({ tool: undefined, selected: target.id });
    setAwaitsFocus(target.id);
  };

  // A connection may end anywhere on a node, not only on its handle.
  const onConnectEnd: OnConnectEnd = (event, { fromNode, fromHandle, toNode }) => {
    const pointer = "changedTouches" in event ? event.changedTouches[0] : event;
    const other = toNode?.id ?? (pointer && nodeIdAt(pointer.clientX, pointer.clientY));
    const [from, to] = fromHandle?.type === "target" ? [other, fromNode?.id] : [fromNode?.id, other];
    rewire(connect, from, to).catch(report);
  };

  const onPaneClick = ({ clientX: x, clientY: y }: MouseEvent) => {
    if (tool && tool !== "connector") add(tool, { x, y });
    else useView.setState({ tool: undefined, selected: undefined });
  };

  const onDrop = (event: DragEvent) => {
    event.preventDefault();
    const { clientX: x, clientY: y, dataTransfer } = event;
    const [kind, file] = [dataTransfer.getData(KIND_TYPE), dataTransfer.files[0]];
    const target = byId.get(nodeIdAt(x, y));
    if (kind in KINDS) add(kind as NewKind, { x, y });
    else if (file && (target?.kind === "stream" || target?.kind === "table")) feed(target.title, file).catch(report);
    else if (file) useView.setState({ file });
  };

  const onKeyDown = (event: KeyboardEvent) => {
    const edge = edges.find(({ id }) => id === selectedEdge);
    const isOnEdge = event.target instanceof SVGElement;
    if (edge && isOnEdge && (event.key === "Delete" || event.key === "Backspace")) {
      rewire(disconnect, edge.source, edge.target).catch(report);
    }
  };

  const tidy = () => {
    useView.setState({ positions: {} });
    requestAnimationFrame(() => void fitView(FIT));
  };

  return (
    <>
      <Palette onAdd={add} />
      <div
        className="canvas"
        data-tool={tool}
        onDragOver={(event) => event.preventDefault()}
        onDrop={onDrop}
        onKeyDown={onKeyDown}
      >
        <ReactFlow
          aria-label="Canvas"
          nodes={nodes}
          edges={edges}
          nodeTypes={NODE_TYPES}
          edgeTypes={EDGE_TYPES}
          onNodesChange={onNodesChange}
          onEdgesChange={(changes) =>
            selectEdge(changes.flatMap((change) => (change.type === "select" && change.selected ? change.id : []))[0])
          }
          onConnectEnd={onConnectEnd}
          onPaneClick={onPaneClick}
          connectOnClick={false}
          deleteKeyCode={null}
          selectionKeyCode={null}
          multiSelectionKeyCode={null}
          panActivationKeyCode={null}
          zoomOnDoubleClick={false}
          nodeDragThreshold={4}
          minZoom={0.2}
          maxZoom={1.5}
        >
          <Background gap={20} size={1.4} />
          {tool && (
            <Panel position="top-center" className="tool-hint">
              {tool === "connector" ? "Drag from one node to another" : `Click to place the ${KINDS[tool].label}`}
              <kbd>Esc</kbd>
            </Panel>
          )}
          <Panel position="bottom-left" className="canvas-controls">
            <IconButton icon={Plus} label="Zoom in" onClick={() => void zoomIn()} />
            <IconButton icon={Minus} label="Zoom out" onClick={() => void zoomOut()} />
            <IconButton icon={Maximize} label="Fit to view" onClick={() => void fitView(FIT)} />
            <IconButton icon={Network} label="Lay out automatically" onClick={tidy} />
          </Panel>
        </ReactFlow>
        {flow.nodes.length === 0 && !tool && <Welcome onAdd={add} />}
      </div>
    </>
  );
}
