import { CircleAlert, CircleCheck, type LucideIcon, X } from "lucide-react";
import { type ButtonHTMLAttributes, type ReactNode, useEffect } from "react";
import { dismiss, type Notice, useNotice } from "../state/notices";
import { sentence } from "./format";

interface IconButtonProps extends ButtonHTMLAttributes<HTMLButtonElement> {
  icon: LucideIcon;
  label: string;
}

export function IconButton({ icon: Icon, label, className = "", ...rest }: IconButtonProps) {
  return (
    <button type="button" className={`icon-button ${className}`} aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}

export function Problem({ message, hint }: Notice) {
  return (
    <div className="problem" role="alert">
      <CircleAlert />
      <div>
        {sentence(message)}
        {hint && <div className="hint">{sentence(hint)}</div>}
      </div>
    </div>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

const NOTICE_MS = 5000;

/** An error stays until it is dismissed or replaced. */
export function Toast() {
  const { notice } = useNotice();
  useEffect(() => {
    if (notice?.isError) return;
    const timer = setTimeout(dismiss, NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <div role="status">
      {notice && (
        <div className="toast">
          {notice.isError ? (
            <Problem {...notice} />
          ) : (
            <div className="success">
              <CircleCheck />
              {notice.message}
            </div>
          )}
          <IconButton icon={X} label="Dismiss" onClick={dismiss} />
        </div>
      )}
    </div>
  );
}
