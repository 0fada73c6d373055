import { type KeyboardEvent, type MouseEvent, useLayoutEffect, useRef } from "react";
import { createPortal } from "react-dom";

export interface Action {
  label: string;
  /** As KeyboardEvent.key names it. */
  key?: string;
  run: () => void;
}

export interface MenuSpec {
  x: number;
  y: number;
  actions: Action[];
}

/** At the pointer for a right click, and otherwise under what was pressed. */
export function menuAt(event: MouseEvent, actions: Action[]): MenuSpec {
  event.preventDefault();
  event.stopPropagation();
  const box = event.currentTarget.getBoundingClientRect();
  const [x, y] = event.button === 2 ? [event.clientX, event.clientY] : [box.left, box.bottom + 4];
  return { x, y, actions };
}

export type KeyPress = Pick<KeyboardEvent, "key" | "ctrlKey" | "metaKey" | "altKey" | "preventDefault">;

export const actionFor = (event: KeyPress, actions: Action[]): Action | undefined =>
  event.ctrlKey || event.metaKey || event.altKey
    ? undefined
    : actions.find(({ key }) => key?.toLowerCase() === event.key.toLowerCase());

const MOVES: Record<string, number> = { ArrowDown: 1, ArrowUp: -1 };

export function Menu({ x, y, actions, onClose }: MenuSpec & { onClose: () => void }) {
  const menu = useRef<HTMLDivElement>(null);
  const opener = useRef(document.activeElement as HTMLElement | null);
  useLayoutEffect(() => {
    const element = menu.current;
    if (!element) return;
    element.style.left = `${Math.min(x, innerWidth - element.offsetWidth - 8)}px`;
    element.style.top = `${Math.min(y, innerHeight - element.offsetHeight - 8)}px`;
    element.querySelector("button")?.focus();
  }, [x, y]);

  const finish = (action?: Action) => {
    opener.current?.focus({ preventScroll: true });
    onClose();
    action?.run();
  };

  const onKeyDown = (event: KeyboardEvent) => {
    event.stopPropagation();
    const items = [...(menu.current?.querySelectorAll("button") ?? [])];
    const [move, action] = [MOVES[event.key], actionFor(event, actions)];
    if (move) items.at((items.findIndex((item) => item === document.activeElement) + move) % items.length)?.focus();
    else if (action || event.key === "Escape" || event.key === "Tab") finish(action);
    else return;
    event.preventDefault();
  };

  return createPortal(
    <div
      ref={menu}
      className="menu"
      role="menu"
      onKeyDown={onKeyDown}
      onClick={(event) => event.stopPropagation()}
      onContextMenu={(event) => event.preventDefault()}
      onMouseDown={(event) => event.preventDefault()}
      onBlur={(event) => !event.currentTarget.contains(event.relatedTarget) && onClose()}
    >
      {actions.map((action) => (
        <button
          key={action.label}
          role="menuitem"
          aria-keyshortcuts={action.key}
          onClick={() => finish(action)}
          onPointerMove={(event) => event.currentTarget.focus()}
        >
          {action.label}
          {action.key && <kbd aria-hidden>{action.key === "Delete" ? "Del" : action.key.toUpperCase()}</kbd>}
        </button>
      ))}
    </div>,
    document.body,
  );
}
