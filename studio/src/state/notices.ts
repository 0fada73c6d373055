import { create } from "zustand";
import { ServerError } from "../api/client";

export interface Notice {
  message: string;
  hint?: string;
  isError?: boolean;
}

export const useNotice = create<{ notice?: Notice }>(() => ({}));

export const dismiss = (): void => useNotice.setState({ notice: undefined });
export const notify = (message: string): void => useNotice.setState({ notice: { message } });

export function describeError(error: unknown): Notice {
  const message = error instanceof Error ? error.message : String(error);
  return { message, hint: error instanceof ServerError ? error.hint : undefined, isError: true };
}

export const report = (error: unknown): void => useNotice.setState({ notice: describeError(error) });
