// In the order of the C++ enumeration Pass.
const PASSES = [["forward", COLOURS[0]], ["backward", COLOURS[2]], ["weight gradient", COLOURS[5]]];
const LATE_TRAFFIC = ["traffic that outlasts the passes", COLOURS[1]];
const UPDATE = ["update", COLOURS[3]];
const LANE_FILL = 0.88;  // The rest of a lane's height parts it from the next.

// A part's chunk is its place among its stage's parts. Every other chunk is drawn paler.
function passBoxes(plan, passes) {
  return passes.map(([pass, part, microBatch, start]) => ({
    kind: PASSES[pass], stage: plan.stage_of_part[part], start, seconds: plan.timeline.seconds_by_part[part][pass],
    label: String(microBatch), detail: `, micro-batch ${microBatch}, part ${part}`,
    isPale: Math.floor(part / stageCount(plan)) % 2 === 1,
  }));
}

// The updates begin together, since clipping the gradients is a barrier, and the slowest ends the step.
// Any time between the last pass and that barrier is traffic which the passes were too short to hide.
function endBoxes({ cost, pipeline }) {
  const updates = (pipeline.by_stage ?? []).map((stage) => stage.update_seconds);
  const passesEnd = pipeline.makespan_seconds;
  const barrier = Math.max(cost - greatest(updates), passesEnd);
  return updates.flatMap((seconds, stage) => [
    { kind: LATE_TRAFFIC, stage, start: passesEnd, seconds: barrier - passesEnd },
    { kind: UPDATE, stage, start: barrier, seconds },
  ]).filter(({ seconds }) => seconds > 1e-9 * cost);
}

// Draws the part of a box that lies within `across`.
// The outline narrows with the box, lest it hide a thin one.
function drawBox({ kind: [name, colour], stage, start, seconds, label, detail = "", isPale }, across, x, y) {
  const left = x(Math.max(start, across.low));
  const width = Math.max(x(Math.min(start + seconds, across.high)) - left, 0);
  const height = LANE_FILL * (y(stage + 1) - y(stage));
  const hint = `${name}${detail}: ${secondsText(seconds)} from ${instantText(start)}`;
  const box = svg("rect", { class: isPale ? "box pale" : "box", x: left, y: y(stage), width, height, fill: colour,
    "stroke-width": Math.min(width / 10, 0.8) }, svg("title", {}, hint));
  const hasRoom = label && height >= 11 && width >= 6 * label.length + 3;
  return [box, hasRoom && svg("text", { class: "in-box", x: left + width / 2, y: y(stage) + height / 2 + 3.5 }, label)];
}

function timelineChart({ from, to, boxes }, stages) {
  const laneHeight = Math.max(Math.min(300 / stages, 30), 3);
  const size = { ...CHART, width: 1160, height: stages * laneHeight + CHART.top + CHART.bottom };
  const ticks = roundScale(from, to, instantText).ticks.filter(([time]) => time >= from && time <= to);
  const across = { low: from, high: to, ticks };
  const lanes = Array.from({ length: stages }, (_, stage) => stage);
  const named = lanes.filter((stage) => stage % Math.ceil(14 / laneHeight) === 0);
  const down = { low: stages, high: 0, ticks: named.map((stage) => [stage + LANE_FILL / 2, `stage ${stage}`]) };
  const marks = (x, y) => [
    lanes.map((stage) => svg("rect", { class: "lane", x: x(from), y: y(stage), width: x(to) - x(from), height: LANE_FILL * laneHeight })),
    boxes.flatMap((box) => drawBox(box, across, x, y)),
  ];
  return [chart(across, down, "The passes of each stage over predicted time", marks, size),
    html("p", { class: "axis" }, "predicted time since the start of the step")];
}

function omissionText([first, last], count) {
  return `Of the step's ${countText(count)} passes, the first and the last ${countText(first.passes.length)} are drawn. ` +
    `The time from ${instantText(first.to)} to ${instantText(last.from)} is left out.`;
}

function scheduleTimeline(plan) {
  if (!plan.timeline) return html("p", {}, "The schedule is not drawn, because the plan's pipeline does not agree with its options; solve again.");
  const { windows, pass_count: count } = plan.timeline;
  const views = windows.map(({ from, to, passes }) => ({ from, to, boxes: passBoxes(plan, passes) }));
  const last = views.at(-1);
  last.boxes.push(...endBoxes(plan));
  last.to = Math.max(last.to, plan.cost);
  const drawn = new Set(views.flatMap(({ boxes }) => boxes.map(({ kind }) => kind)));
  return [
    html("p", {}, `The schedule is ${scheduleText(plan.options)}, on ${plural(plan.options.micro_batches, "micro-batch", "micro-batches")}. `,
      "A box is one pass, and its number is the micro-batch; point at it for its part and time. ",
      plan.options.chunks > 1 && "Every second part of a stage is paler. ", windows.length > 1 && omissionText(windows, count)),
    views.flatMap((view) => timelineChart(view, stageCount(plan))),
    legend([...[...PASSES, LATE_TRAFFIC, UPDATE].filter((kind) => drawn.has(kind)), ["waiting (bubble)", "var(--line)"]]),
  ];
}
