import "@xyflow/react/dist/base.css";
import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/canvas.css";
import "./styles/editor.css";
import "./styles/data.css";
import { createRoot } from "react-dom/client";
import { hasToken, signIn, signOut } from "./api/client";
import { App } from "./App";
import { useView } from "./state/view";

/** The token of a sign-in link leaves the address at once, so that it stays out of the history. */
async function followLink(): Promise<void> {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", location.pathname);
  if (token) await signIn(token).catch(() => undefined);
  if (!hasToken()) signOut();
}

function showTheme(): void {
  document.documentElement.dataset.theme = useView.getState().theme ?? "";
}

showTheme();
useView.subscribe(showTheme);
addEventListener("hashchange", () => void followLink());
await followLink();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
