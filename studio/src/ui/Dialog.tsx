import { type FormEvent, type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from "react";
import { createPortal } from "react-dom";
import { describeError, type Notice } from "../state/notices";
import { Problem } from "./controls";

interface Props {
  title: string;
  subtitle?: string;
  confirm?: string;
  isDangerous?: boolean;
  isDisabled?: boolean;
  /** The dialog closes if it succeeds, and shows why if it fails. */
  onConfirm: () => Promise<unknown>;
  onClose: () => void;
  onKeyDown?: (event: KeyboardEvent) => void;
  children: ReactNode;
}

export function Dialog({ title, subtitle, confirm = "OK", onConfirm, onClose, onKeyDown, ...props }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [error, setError] = useState<Notice>();
  const [isBusy, setBusy] = useState(false);
  useEffect(() => dialog.current?.showModal(), []);

  const submit = (event: FormEvent) => {
    event.preventDefault();
    setBusy(true);
    Promise.resolve()
      .then(onConfirm)
      .then(
        () => dialog.current?.close(),
        (failure: unknown) => setError(describeError(failure)),
      )
      .finally(() => setBusy(false));
  };

  // React's events rise through portals, and the node that opened the dialog must not act on them.
  const contain = (event: { stopPropagation: () => void }) => event.stopPropagation();
  return createPortal(
    <dialog
      ref={dialog}
      aria-labelledby={titleId}
      onClose={onClose}
      onClick={contain}
      onContextMenu={contain}
      onKeyDown={(event) => {
        contain(event);
        onKeyDown?.(event);
      }}
    >
      <form onSubmit={submit}>
        <header>
          <h2 id={titleId}>{title}</h2>
          {subtitle && <p>{subtitle}</p>}
        </header>
        <div className="dialog-body">{props.children}</div>
        {error && <Problem {...error} />}
        <footer>
          <button type="button" className="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button
            className={`button ${props.isDangerous ? "danger" : "primary"}`}
            disabled={isBusy || props.isDisabled}
          >
            {confirm}
          </button>
        </footer>
      </form>
    </dialog>,
    document.body,
  );
}
