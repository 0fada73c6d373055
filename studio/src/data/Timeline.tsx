// Inputs above and the result below, each row as a bar over the time that it holds.
import { ChevronLeft, ChevronRight, ZoomIn, ZoomOut } from "lucide-react";
import { type KeyboardEvent, type PointerEvent, useMemo, useState } from "react";
import { Code } from "../editor/Editor";
import type { FlowNode } from "../script/flow";
import { IconButton } from "../ui/controls";
import { counted, formatTime } from "../ui/format";
import { SERIES_LIMIT } from "./Chart";
import {
  arrivals,
  type Band,
  frame,
  horizonOf,
  type Lifetime,
  type Stretch,
  ticks,
  toBands,
  toTracks,
} from "./lifetimes";
import { NoRows, Origin, Panel, PauseButton, Rejected } from "./Panel";
import { isRunning, usePreview } from "./sources";

const [ROOMY_TRACKS, TRACK_LIMIT] = [7, 120];

const DENSE_HEIGHT = 96;

const percent = (view: Stretch, time: number) =>
  100 * Math.min(1, Math.max(0, (time - view.start) / (view.end - view.start)));

const holds = ({ start, end }: Lifetime, time: number, view: Stretch) =>
  start === end ? Math.abs(time - start) < (view.end - view.start) / 200 : start <= time && time < end;

const timed = (bands: Band[]) => bands.flatMap(({ lifetimes }) => lifetimes).filter(({ start }) => start > -Infinity);

interface BandProps {
  band: Band;
  view: Stretch;
  keys: string[];
  cursor?: number;
  isResult: boolean;
}

function BandView({ band: { lane, lifetimes }, view, keys, cursor, isResult }: BandProps) {
  const isTable = lifetimes.length > 0 && lifetimes.every(({ start }) => start === -Infinity);
  const tracks = useMemo(() => (isTable ? [] : toTracks(lifetimes, view)), [isTable, lifetimes, view]);
  const isDense = tracks.length > ROOMY_TRACKS;
  const height = isDense ? Math.max(2, Math.floor(DENSE_HEIGHT / tracks.length) - 1) : undefined;
  const describe = ({ row }: Lifetime) => lane.columns.map(({ name }, i) => `${name}: ${row[i] ?? "NULL"}`).join("\n");
  const alive = cursor === undefined ? undefined : lifetimes.filter((each) => holds(each, cursor, view)).length;
  return (
    <div className={`band ${isResult ? "result" : ""}`} role="group" aria-label={lane.label}>
      <div className="band-name">
        <Code text={lane.label} />
        <span className="muted">
          {isResult ? "result" : "input"}
          {alive !== undefined && ` · ${alive} alive`}
          {tracks.length > TRACK_LIMIT && ` · ${tracks.length - TRACK_LIMIT} tracks not shown`}
        </span>
      </div>
      <div className={`tracks ${isDense ? "dense" : ""}`}>
        {isTable && (
          <div className="track">
            <div className="bar always">{counted(lifetimes.length, "row")}, at every instant</div>
          </div>
        )}
        {tracks.slice(0, TRACK_LIMIT).map((track, t) => (
          <div
            key={t}
            className="track"
            style={{ color: `var(--series-${keys.indexOf(track.key) % SERIES_LIMIT})`, height }}
          >
            {track.lifetimes.map((lifetime, i) => {
              const { start, end } = lifetime;
              const [left, right] = [percent(view, start), percent(view, end)];
              const room = percent(view, track.lifetimes[i + 1]?.start ?? Infinity) - left;
              const width = start === end ? room : right - left;
              const isDim = cursor !== undefined && !holds(lifetime, cursor, view);
              return (
                <div
                  key={i}
                  className={`${start === end ? "point" : "bar"} ${isDim ? "dim" : ""} ${end > view.end ? "open" : ""} ${start < view.start ? "begun" : ""}`}
                  style={{ left: `${left}%`, width: `${width}%` }}
                  title={describe(lifetime)}
                >
                  {width > 2.5 && <span>{lifetime.label}</span>}
                </div>
              );
            })}
          </div>
        ))}
      </div>
    </div>
  );
}

function Lanes({ bands, keys, view, newest }: { bands: Band[]; keys: string[]; view: Stretch; newest: number }) {
  const [cursor, setCursor] = useState<number>();
  const all = timed(bands);

  const onPointerMove = ({ clientX, currentTarget }: PointerEvent) => {
    const box = currentTarget.querySelector(".overlay")?.getBoundingClientRect();
    const share = box ? (clientX - box.left) / box.width : -1;
    setCursor(share >= 0 && share <= 1 ? view.start + share * (view.end - view.start) : undefined);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const edges = all
      .flatMap(({ start, end }) => [start, end])
      .filter((at) => at >= view.start && at <= view.end)
      .sort((a, b) => a - b);
    if (event.key === "ArrowRight") setCursor(edges.find((at) => at > (cursor ?? -Infinity)));
    if (event.key === "ArrowLeft") setCursor(edges.findLast((at) => at < (cursor ?? Infinity)));
  };

  const at = (time: number) => ({ left: `${percent(view, time)}%` });
  return (
    <div className="timeline" tabIndex={0} role="group" aria-label="Timeline" onKeyDown={onKeyDown}>
      <div className="lanes" onPointerMove={onPointerMove} onPointerLeave={() => setCursor(undefined)}>
        <div className="overlay" aria-hidden>
          {ticks(view).map((tick) => (
            <div key={tick.at} className="tick" style={at(tick.at)} />
          ))}
          {newest < view.end && <div className="future" style={at(newest)} />}
          {cursor !== undefined && <div className="cursor" style={at(cursor)} />}
        </div>
        <div className="axis">
          {ticks(view).map((tick) => (
            <span key={tick.at} style={at(tick.at)}>
              {tick.label}
            </span>
          ))}
          {cursor !== undefined && <b style={at(cursor)}>{formatTime(cursor).slice(11)}</b>}
        </div>
        {bands.map((band, i) => (
          <BandView key={i} band={band} view={view} keys={keys} cursor={cursor} isResult={i === bands.length - 1} />
        ))}
      </div>
    </div>
  );
}

function Legend({ keys }: { keys: string[] }) {
  return (
    <div className="legend">
      {keys.slice(0, SERIES_LIMIT).map(
        (key, i) =>
          key && (
            <span key={key}>
              <i style={{ background: `var(--series-${i})` }} />
              {key}
            </span>
          ),
      )}
      <span className="muted">
        <i className="future" />
        if no more came
      </span>
    </div>
  );
}

export function Timeline({ node }: { node: FlowNode }) {
  const [isPaused, setPaused] = useState(false);
  const [count, setCount] = useState(32);
  const [back, setBack] = useState(0);
  const { value: preview, error } = usePreview(node, isPaused);
  const bands = useMemo(() => toBands(preview?.lanes ?? []), [preview]);
  const starts = useMemo(() => arrivals(bands), [bands]);
  const keys = useMemo(() => [...new Set(timed(bands).map(({ key }) => key))].sort(), [bands]);
  const view = useMemo(() => frame(bands, starts, count, back), [bands, starts, count, back]);
  const move = (by: number) => setBack(Math.max(0, Math.min(starts.length - count, back + by)));
  const isCut = preview?.lanes.some(({ truncated }) => truncated);
  const tools = (
    <>
      <Origin label={isRunning(node) ? "Replay" : "Preview"}>
        From {counted(starts.length, "input row")}
        {isCut && ", up to the limit of a preview"}. Point at an instant to see what holds.
      </Origin>
      {starts.length > 0 && <Legend keys={keys} />}
      <IconButton
        icon={ChevronLeft}
        label="Earlier"
        disabled={back + count >= starts.length}
        onClick={() => move(count / 2)}
      />
      <IconButton icon={ChevronRight} label="Later" disabled={back === 0} onClick={() => move(-count / 2)} />
      <IconButton icon={ZoomIn} label="Fewer events" disabled={count <= 4} onClick={() => setCount(count / 2)} />
      <IconButton
        icon={ZoomOut}
        label="More events"
        disabled={count >= starts.length}
        onClick={() => setCount(count * 2)}
      />
      <PauseButton isPaused={isPaused} onChange={setPaused} />
    </>
  );
  return (
    <Panel tools={tools} error={error}>
      <Rejected rejected={preview?.lanes.at(-1)?.rejected} />
      {preview &&
        (starts.length > 0 ? <Lanes bands={bands} keys={keys} view={view} newest={horizonOf(bands)} /> : <NoRows />)}
    </Panel>
  );
}
