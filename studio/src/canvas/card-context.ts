import { createContext, type MouseEvent, type ReactElement, useContext } from "react";
import type { Outline } from "../api/outline";
import type { FlowNode } from "../script/flow";
import type { Edit } from "../state/draft";
import type { Action } from "../ui/Menu";

/** What the parts of a node share. */
export interface CardApi {
  outline: Outline;
  node: FlowNode;
  /** The field that is being edited in place. */
  editing?: string;
  setEditing: (field?: string) => void;
  /** Makes an edit, unfolds the part that shows it, and reports a failure. */
  change: (edit: Edit, part?: string) => void;
  openMenu: (event: MouseEvent, actions: Action[]) => void;
  openDialog: (dialog?: ReactElement) => void;
}

export const CardContext = createContext<CardApi | undefined>(undefined);
export const useCard = (): CardApi => useContext(CardContext) as CardApi;
