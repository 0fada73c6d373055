import { ChartLine } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import UPlot from "uplot";
import type { Row } from "../api/client";
import type { FlowNode } from "../script/flow";
import { useView } from "../state/view";
import { Empty } from "../ui/controls";
import { brief, compact, isNumeric, parseTime } from "../ui/format";
import { NoRows, Origin, Panel, PauseButton } from "./Panel";
import { hasEvents, isRunning, useRows } from "./sources";

const EVENT_LIMIT = 2000;
const SNAPSHOT_ROWS = 200;
const SNAPSHOT_LIMIT = 600;
export const SERIES_LIMIT = 8;

/** The rows of one instant, in seconds. */
type Moment = [number, Row[]];

interface Series {
  names: string[];
  data: UPlot.AlignedData;
}

function toSeries(moments: Moment[], value: number, key: number, label: string): Series {
  const nameOf = (row: Row) => (key < 0 ? label : (row[key] ?? "NULL"));
  const names = [...new Set(moments.flatMap(([, rows]) => rows.map(nameOf)))].sort().slice(0, SERIES_LIMIT);
  const byTime = new Map<number, (number | undefined)[]>();
  for (const [time, rows] of moments.toSorted(([a], [b]) => a - b)) {
    const values = byTime.get(time) ?? [];
    for (const row of rows) {
      const [line, number] = [names.indexOf(nameOf(row)), Number(row[value] ?? NaN)];
      if (line >= 0 && Number.isFinite(number)) values[line] = number;
    }
    byTime.set(time, values);
  }
  return { names, data: [[...byTime.keys()], ...names.map((_, i) => [...byTime.values()].map((values) => values[i]))] };
}

function plotOptions(element: HTMLElement, names: string[], isStepped: boolean): UPlot.Options {
  // A canvas needs colours as they are in the present theme.
  const colour = (name: string) => {
    element.style.color = `var(${name})`;
    return getComputedStyle(element).color;
  };
  const [text, line] = [colour("--muted"), colour("--line")];
  const axis = { stroke: text, font: "11px Inter", grid: { stroke: line, width: 1 }, ticks: { show: false } };
  const clock = "{HH}:{mm}:{ss}";
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    padding: [12, 24, 0, 4],
    tzDate: (seconds) => UPlot.tzDate(new Date(seconds * 1000), "UTC"),
    cursor: { y: false, drag: { x: false } },
    legend: { mount: (_, legend) => element.nextElementSibling?.append(legend) },
    axes: [
      {
        ...axis,
        size: 30,
        space: 110,
        values: [
          [86400, "{YYYY}-{MM}-{DD}"],
          [3600, "{MM}-{DD} {HH}:{mm}"],
          [1, clock],
          [0.001, `${clock}.{fff}`],
        ],
      },
      {
        ...axis,
        values: (_, ticks) =>
          ticks.map((tick) => (Math.abs(tick) < 1e5 ? brief(String(tick), "DOUBLE") : compact(tick))),
      },
    ],
    series: [
      { label: "UTC", value: clock },
      ...names.map((label, i) => ({
        label,
        stroke: colour(`--series-${i}`),
        width: 1.75,
        points: { size: 4, fill: colour(`--series-${i}`) },
        paths: isStepped ? UPlot.paths.stepped?.({ align: 1 }) : undefined,
      })),
    ],
  };
}

function Plot({ series: { names, data }, isStepped }: { series: Series; isStepped: boolean }) {
  const element = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<UPlot>();
  const theme = useView((view) => view.theme);
  const identity = JSON.stringify(names);
  useEffect(() => {
    const parent = element.current;
    if (!parent) return;
    const made = new UPlot(plotOptions(parent, JSON.parse(identity) as string[], isStepped), undefined, parent);
    const observer = new ResizeObserver(() => made.setSize({ width: parent.clientWidth, height: parent.clientHeight }));
    observer.observe(parent);
    setPlot(made);
    return () => {
      observer.disconnect();
      parent.nextElementSibling?.replaceChildren();
      made.destroy();
    };
  }, [identity, isStepped, theme]);
  useEffect(() => {
    if (plot?.series.length === data.length) plot.setData(data);
  }, [plot, data]);
  return (
    <div className="chart">
      <div ref={element} role="img" aria-label={`Chart of ${names.join(", ")}`} />
      <div className="legend" />
    </div>
  );
}

export function Chart({ node }: { node: FlowNode }) {
  const [isPaused, setPaused] = useState(false);
  // A running relation only tells what holds now, so its past is what this chart has seen.
  const takesSnapshots = isRunning(node) && !hasEvents(node);
  const { value: table, error } = useRows(node, {
    isLive: isRunning(node),
    limit: takesSnapshots ? SNAPSHOT_ROWS : EVENT_LIMIT,
    wantsTime: true,
    isPaused,
  });
  const [snapshots, setSnapshots] = useState<Moment[]>([]);
  useEffect(() => {
    if (table && takesSnapshots)
      setSnapshots((seen) => [...seen.slice(-SNAPSHOT_LIMIT), [Date.now() / 1000, table.rows]]);
  }, [table, takesSnapshots]);

  const columns = (table?.columns ?? []).map((column, index) => ({ ...column, index }));
  const numbers = columns.filter(({ type }) => isNumeric(type));
  const labels = columns.filter(({ type }) => /^TEXT|^BOOL|INT(EGER)?$/.test(type));
  const [choice, setChoice] = useState<{ value?: number; key?: number }>({});
  const value = choice.value ?? (numbers.find(({ type }) => !type.includes("INT")) ?? numbers.at(-1))?.index ?? -1;
  const key = choice.key ?? labels.find(({ type }) => type === "TEXT")?.index ?? -1;

  const series = useMemo(() => {
    const timed = (table?.rows ?? []).flatMap((row): Moment[] => (row[0] ? [[parseTime(row[0]) / 1000, [row]]] : []));
    const moments = takesSnapshots ? snapshots : timed.filter(([time]) => Number.isFinite(time)).toReversed();
    return toSeries(moments, value, key, table?.columns[value]?.name ?? "");
  }, [table, takesSnapshots, snapshots, value, key]);

  const options = (list: typeof columns) =>
    list.map(({ name, index }) => (
      <option key={index} value={index}>
        {name}
      </option>
    ));
  const tools = (
    <>
      <Origin label={isRunning(node) ? "Live" : "Preview"}>
        {takesSnapshots ? "What holds, since this chart was opened" : "By event time"}
        {series.names.length === SERIES_LIMIT && `; the first ${SERIES_LIMIT} lines`}
      </Origin>
      <label>
        Plot{" "}
        <select value={value} onChange={({ target }) => setChoice({ ...choice, value: Number(target.value) })}>
          {options(numbers)}
        </select>
      </label>
      <label>
        A line for each{" "}
        <select value={key} onChange={({ target }) => setChoice({ ...choice, key: Number(target.value) })}>
          <option value={-1}>(one line)</option>
          {options(labels)}
        </select>
      </label>
      <PauseButton isPaused={isPaused} onChange={setPaused} />
    </>
  );
  return (
    <Panel tools={tools} error={error}>
      {table && value < 0 && (
        <Empty icon={ChartLine} title="Nothing to plot">
          A chart needs a column of numbers.
        </Empty>
      )}
      {table &&
        value >= 0 &&
        (series.names.length > 0 ? <Plot series={series} isStepped={!hasEvents(node)} /> : <NoRows />)}
    </Panel>
  );
}
