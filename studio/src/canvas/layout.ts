import dagre from "@dagrejs/dagre";
import type { Dimensions, XYPosition } from "@xyflow/react";
import type { Flow } from "../script/flow";

export const NODE_WIDTH = 264;
const GUESS: Dimensions = { width: NODE_WIDTH, height: 130 };
const [GAP_X, GAP_Y] = [48, 24];

type Positions = Record<string, XYPosition>;
type Sizes = Record<string, Dimensions>;

function arrange({ nodes, edges }: Flow, sizes: Sizes): Positions {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "LR", ranksep: GAP_X, nodesep: GAP_Y });
  for (const { id } of nodes) graph.setNode(id, { ...(sizes[id] ?? GUESS) });
  for (const { source, target } of edges) graph.setEdge(source, target, {});
  dagre.layout(graph);
  return Object.fromEntries(
    nodes.map(({ id }) => {
      const { x, y, width, height } = graph.node(id);
      return [id, { x: Math.round(x - width / 2), y: Math.round(y - height / 2) }];
    }),
  );
}

/** Once any node was placed by hand, the others go to the first free spot beside their input. */
export function layOut(flow: Flow, sizes: Sizes, byHand: Positions): Positions {
  const placed: Positions = Object.fromEntries(flow.nodes.flatMap(({ id }) => (byHand[id] ? [[id, byHand[id]]] : [])));
  if (Object.keys(placed).length === 0) return arrange(flow, sizes);
  const height = (id: string) => (sizes[id] ?? GUESS).height + GAP_Y;
  for (const { id } of flow.nodes.filter((node) => !placed[node.id])) {
    const input = placed[flow.edges.find(({ target }) => target === id)?.source ?? ""];
    const spot = input ? { x: input.x + NODE_WIDTH + GAP_X, y: input.y } : { x: 0, y: 0 };
    for (const [other, { x, y }] of Object.entries(placed).sort(([, a], [, b]) => a.y - b.y)) {
      const overlaps = Math.abs(x - spot.x) < NODE_WIDTH && y < spot.y + height(id) && spot.y < y + height(other);
      if (overlaps) spot.y = y + height(other);
    }
    placed[id] = spot;
  }
  return placed;
}
