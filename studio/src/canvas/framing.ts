// What the canvas has in view.
import { type Dimensions, useReactFlow, useStoreApi, type XYPosition } from "@xyflow/react";
import { useEffect, useRef } from "react";
import { useLatest } from "../editor/Editor";
import type { Flow } from "../script/flow";
import { useView } from "../state/view";

export const FIT = { padding: 0.05, maxZoom: 1 };
const MARGIN = 12;
const TOOLBAR = 44;

/** How far a stretch must move to lie from `least` to `most`. If it is too long, its start stays in sight. */
const shiftInto = (start: number, length: number, least: number, most: number) =>
  Math.max(least - start, Math.min(0, most - start - length));

export function useFraming(flow: Flow, sizes: Record<string, Dimensions>, positions: Record<string, XYPosition>): void {
  const { fitView, getViewport, setViewport } = useReactFlow();
  const store = useStoreApi();
  const mode = useView((view) => view.mode);
  const selected = useView((view) => view.selected) ?? "";
  const isAutomatic = useView((view) => !flow.nodes.some(({ id }) => view.positions[id]));

  // The whole flow is fitted when the layout is made anew, and never while the user arranges it.
  const isMeasured = flow.nodes.length > 0 && flow.nodes.every(({ id }) => sizes[id]);
  const shape = isAutomatic ? `${flow.nodes.length} ${flow.edges.length}` : "";
  const fitted = useRef({ shape: "", mode: flow.nodes.length > 0 ? "" : mode });
  useEffect(() => {
    if (!isMeasured) return;
    const isNew = mode !== fitted.current.mode || (shape !== "" && shape !== fitted.current.shape);
    fitted.current = { shape, mode };
    if (isNew) requestAnimationFrame(() => void fitView(FIT));
  }, [isMeasured, shape, mode, fitView]);

  // A selected node that grows is kept in sight.
  const height = sizes[selected]?.height ?? 0;
  const position = useLatest(positions[selected]);
  const before = useRef({ selected, height });
  useEffect(() => {
    const hasGrown =
      selected === before.current.selected && before.current.height > 0 && height > before.current.height;
    before.current = { selected, height };
    if (!hasGrown || !position.current) return;
    const { x, y, zoom } = getViewport();
    const top = y + position.current.y * zoom;
    const bottom = store.getState().height - MARGIN;
    const shift = shiftInto(top, height * zoom, Math.min(top, TOOLBAR), bottom);
    if (shift !== 0) void setViewport({ x, y: y + shift, zoom });
  }, [selected, height, position, store, getViewport, setViewport]);
}
