// The live figures at the foot of a node.
import { rates, useStats } from "../state/stats";
import { Problem } from "../ui/controls";
import { bytes, compact, counted, duration, parseInterval, sentence } from "../ui/format";
import { useCard } from "./card-context";

const [WIDTH, HEIGHT] = [44, 14];

function Sparkline({ values }: { values: number[] }) {
  const peak = Math.max(...values, Number.MIN_VALUE);
  const points = values.map(
    (value, i) => `${(WIDTH * i) / Math.max(1, values.length - 1)},${HEIGHT - 1 - ((HEIGHT - 2) * value) / peak}`,
  );
  return (
    <svg className="sparkline" width={WIDTH} height={HEIGHT} aria-hidden>
      <polyline points={points.join(" ")} />
    </svg>
  );
}

export function Meter() {
  const { node } = useCard();
  const stats = useStats((all) => all[node.id]);
  if (!stats)
    return <footer>{node.statement.name ? "Not applied yet" : "Runs in previews, and under weir run"}</footer>;
  const { rows, rejects, lag, state_bytes: state, status } = stats.fields;
  if (status && /^(failed|retrying)/.test(status)) return <Problem message={status} />;
  if (status && status !== "running" && status !== "connected") return <footer>{sentence(status)}</footer>;
  if (node.kind === "table" || node.kind === "cube")
    return <footer>{rows ? counted(Number(rows), "row") : "Stored"}</footer>;
  if (!status) return <footer>Runs when it is read</footer>;
  const history = rates(stats);
  const rate = history.at(-1) ?? 0;
  return (
    <footer className={rate > 0 ? "live" : ""}>
      <Sparkline values={history} />
      <span title={`${counted(Number(rows ?? 0), "row")} so far`}>
        <b>{compact(rate)}</b>/s
      </span>
      {Number(rejects) > 0 && <span className="rejected">{compact(Number(rejects))} rejected</span>}
      {lag && <span title="How far its time is behind the clock">lag {duration(Math.max(0, parseInterval(lag)))}</span>}
      {Number(state) > 0 && <span title="The size of its state">{bytes(Number(state))}</span>}
    </footer>
  );
}
