const plan = JSON.parse(document.getElementById("plan").textContent);
const hasPlan = plan.cost !== undefined;
const isTimed = plan.options?.cost_model === "time";
const hasStages = stageCount(plan) > 1;
const costText = isTimed ? secondsText : (cost) => cost.toLocaleString("en-US", { maximumSignificantDigits: 7 });
const memoryText = plan.mesh ? bytesText : countText;
const meshText = (mesh) => mesh.map(({ name, size }) => `${name}=${size}`).join(",");

function settingText() {
  if (!plan.mesh) return "A contest problem";
  const { phase, cluster, stack, dimensions, pins, portable } = plan.options;
  const devices = countText(plan.mesh.reduce((count, axis) => count * axis.size, stageCount(plan)));
  return [
    `${phase === "training" ? "Training" : "Inference"} on ${devices} ` +
      (isTimed ? `${cluster.name} devices (${stagedText(stageCount(plan), meshText(plan.mesh))})` : "devices, by MindSpore's cost model"),
    Object.entries(dimensions).map(([name, size]) => `${name}=${size}`),
    stack ? `under the stack ${stack.name}` : [], plan.given_recipe ? `recipe ${plan.given_recipe}` : [],
    plan.launch?.layout ? `for ${plan.launch.launcher}: ${plan.launch.layout}` : [],
    (pins ?? []).map((pin) => `pinned ${pin}`), plan.tied ? "with ties" : [], portable ? "portable layouts" : [],
  ].flat().join(", ");
}

// Where the user set the number of stages, plans without stages are listed only to compare with.
function boundNeedsStages() {
  const listed = (plan.meshes ?? []).map((one) => ({ ...one, cost: one.refusal ? undefined : one.lower_bound }));
  const fitting = (plan.baselines ?? []).filter(({ fits }) => fits);
  return hasStages && [...listed, ...fitting].some(({ stages = 1, cost }) => stages === 1 && cost < 0.999999 * plan.lower_bound);
}

// Where the planner chose the mesh, the status and the bound hold only for the meshes that it covered.
function coverageText() {
  const listed = new Set((plan.meshes ?? []).map(({ stages, mesh }) => stagedText(stages, mesh)));
  const meshes = plan.coverage ? `these meshes: ${plan.coverage}` : "";
  if (boundNeedsStages()) return ` That holds only for the pipeline that was asked for${meshes && `, on ${meshes}`}.`;
  if (meshes) return ` That holds only for ${meshes}.`;
  return listed.size > 1 ? " That holds only for the meshes listed below." : "";
}

function overview() {
  const row = ({ label, text }) => html("tr", {}, html("th", {}, label), html("td", {}, text));
  return plan.overview.length > 0 && html("table", { class: "overview" }, plan.overview.map(row));
}

function verdict() {
  const figure = (value, label) => html("div", {}, html("b", {}, value), html("span", {}, label));
  const gap = shareText(plan.cost > 0 ? 1 - plan.lower_bound / plan.cost : 0);
  const sentence = !hasPlan ? `No plan (${plan.status}): ${plan.reason}.`
    : plan.given_recipe ? (plan.reason ? `It does not fit: ${plan.reason}.` : "The given recipe fits.")
    : plan.status === "optimal" ? "The plan fits, and is proved optimal."
    : `The plan fits. No plan that fits is better by more than ${gap}.`;
  const { pace } = plan;
  const figures = hasPlan && [
    figure(costText(plan.cost), isTimed ? "predicted step time" : "cost"),
    !plan.given_recipe && figure(plan.status === "optimal" ? "0%" : gap, `gap to the bound of ${costText(plan.lower_bound)}`),
    figure(memoryText(plan.peak_memory), plan.memory_limit ? `peak, of ${memoryText(plan.memory_limit)}` : "peak memory"),
    pace && figure(countText(pace.tokens_per_second ?? pace.examples_per_second),
      `predicted ${pace.tokens_per_second ? "tokens" : "examples"} per second`),
    pace && figure(shareText(pace.model_flops_utilisation), "predicted MFU"),
    hasStages && plan.breakdown && figure(shareText(plan.breakdown.bubble_seconds / plan.cost), "predicted bubble"),
  ];
  return [html("h1", {}, plan.title), overview(), html("p", {}, settingText()),
    html("p", { class: "verdict" }, sentence + coverageText()), html("div", { class: "figures" }, figures)];
}

function degreesText(recipe) {
  const degrees = ["stages", "replicate", "shard", "tensor", "context", "expert"].filter((name) => recipe[name] > 1);
  const copies = (recipe.replicate * recipe.shard * recipe.context) / recipe.weight_shards;
  return [
    ...degrees.map((name) => `${name} ${recipe[name]}`),
    recipe.weight_shards > recipe.shard && `weights in ${recipe.weight_shards} shards`,
    recipe.sharded_optimizer && copies > 1 && "sharded optimizer",
    recipe.stages > 1 && scheduleText(recipe),
    recipe.micro_batches > 1 && `${recipe.micro_batches} micro-batches`,
    recipe.recompute && "recompute", recipe.even === false && "uneven splits",
  ].filter(Boolean).join(", ");
}

function ownDegreesText() {
  const { micro_batches: microBatches } = plan.options;
  const recomputed = plan.pace?.layers_recomputed;
  return [
    hasStages && `stages ${stageCount(plan)}, ${scheduleText(plan.options)}`,
    microBatches > 1 && `${microBatches} micro-batches`, recomputed > 0 && `${recomputed} layers recomputed`,
  ].filter(Boolean).join(", ");
}

// A plan that was told to have stages can be slower than one without.
function slowdownText(cost) {
  const percent = 100 * (cost / plan.cost - 1) || 0;
  return `${percent <= -0.05 ? "-" : "+"}${Math.abs(percent).toFixed(1)}%`;
}

function baselines() {
  const others = [...(plan.baselines ?? []), plan.recipe].filter(Boolean);
  const unstaged = bestWithoutStages(plan);
  const longest = greatest([plan, unstaged || plan, ...others].map((one) => one.cost));
  const row = ({ cost, peak_memory: peak }, name, colour, note, degrees) =>
    [name, bar(cost / longest, colour), secondsText(cost), note, peak === undefined ? "fits" : bytesText(peak), degrees];
  return table(["", "Predicted step", "", "Slowdown", "Peak memory", "Degrees"], [
    row(plan, html("b", {}, "this plan"), COLOURS[0], "", ownDegreesText()),
    unstaged && row(unstaged, "best plan without stages", COLOURS[4], slowdownText(unstaged.cost),
      `${unstaged.mesh}, ${plural(unstaged.micro_batches, "micro-batch", "micro-batches")}`),
    ...others.map((one) => row(one, one.name, one.fits ? COLOURS[4] : ALARM,
      one.fits ? slowdownText(one.cost) : "does not fit", degreesText(one))),
  ].filter(Boolean));
}

// A very deep model's layers are added up in equal runs.
function timeByLayer() {
  const all = plan.seconds_by_layer;
  const run = Math.ceil(all.length / 200);
  const nameOf = (stretch) => (stretch.layer === undefined ? stretch.first_operator : `layer ${stretch.layer}`);
  const columns = Array.from({ length: Math.ceil(all.length / run) }, (_, index) => {
    const some = all.slice(index * run, (index + 1) * run);
    const values = ["compute_seconds", "communication_seconds"].map((key) => sum(some.map((one) => one[key])));
    const name = nameOf(some[0]) + (some.length > 1 ? ` to ${nameOf(some.at(-1))}` : "");
    return { values, layer: some[0].layer, hint: `${name}: ${values.map(secondsText).join(" + ")}` };
  });
  const every = Math.ceil(columns.length / 8);
  const ticks = columns.flatMap(({ layer }, index) => (layer !== undefined && index % every === 1 % every ? [[index + 0.4, String(layer)]] : []));
  const up = roundScale(0, greatest(columns.map(({ values }) => sum(values))), secondsText);
  return [
    chart({ low: 0, high: columns.length, ticks }, up, "Time by layer", (x, y) => stack(columns, x, y, 0.2)),
    legend([["compute", COLOURS[0]], ["communication that compute does not hide", COLOURS[1]]]),
    run > 1 && html("p", {}, `Each column adds up ${run} layers.`),
    hasStages && html("p", {}, "A layer's time is that on its own stage, for all micro-batches. The stages run side by side."),
  ];
}

// The plan adds up its collectives' seconds over the stages, while its breakdown is the mean of a stage.
function timeByCollective() {
  const { breakdown } = plan;
  const row = (name, seconds, colour, sent = "") =>
    [name, bar(seconds / plan.cost, colour), secondsText(seconds), shareText(seconds / plan.cost), sent];
  const collectives = Object.entries(plan.seconds_by_collective).map(([name, seconds]) => [name, seconds / stageCount(plan)]);
  const rest = Math.max(breakdown.communication_seconds - sum(collectives.map(([, seconds]) => seconds)), 0);
  const waits = hasStages ? [row("other waits", rest, COLOURS[1]), row("pipeline bubble", breakdown.bubble_seconds ?? 0, COLOURS[4])] : [];
  return [
    table(["", "Predicted time", "", "Share", "Sent per device"], [
      row("compute", breakdown.compute_seconds, COLOURS[0]),
      ...collectives.map(([name, seconds]) => row(name, seconds, COLOURS[1], bytesText(breakdown.bytes_sent[name]))), ...waits,
    ]),
    hasStages && html("p", {}, "These are means over the stages. Other waits are for the share of the sends that blocks a stage, ",
      "for traffic that compute is too short to hide, and for the slowest stage's update."),
  ];
}

// With stages, the plan follows the memory only through the passes in which the fullest stage can peak.
function memoryOverStep() {
  const kinds = Object.keys(plan.memory_over_step);
  const columns = plan.memory_over_step[kinds[0]].map((_, moment) => {
    const values = kinds.map((kind) => plan.memory_over_step[kind][moment]);
    return { values, hint: bytesText(sum(values)) };
  });
  if (!hasStages) {
    return memoryChart(plan, "Memory over the step", { kinds, columns, ticks: [[0, "start"], [columns.length, "end"]], gap: 0 });
  }
  const fullest = plan.pipeline?.peak_memory.indexOf(plan.peak_memory) ?? -1;
  return [
    ...memoryChart(plan, "Memory in the fullest passes", { kinds, columns, ticks: [], gap: 0 }),
    html("p", {}, `A device of ${fullest < 0 ? "the fullest stage" : `stage ${fullest}`}, operator by operator, `,
      "in the passes that have the most micro-batches in flight. Its other passes hold no more, and are left out."),
  ];
}

function history() {
  const series = [["cost", "best plan", COLOURS[0]], ["lower_bound", "lower bound", COLOURS[2]]].map(([key, name, colour]) =>
    ({ name, colour, points: plan.run.history.filter((one) => one[key] > 0).map((one) => [one.seconds, one[key]]) }));
  const values = series.flatMap(({ points }) => points.map(([, value]) => value));
  const last = plan.run.history.at(-1);
  // The first plans and bounds can be off by orders of magnitude.
  const high = 1.001 * Math.min(greatest(values), 2 * (last.cost ?? Infinity));
  const low = 0.999 * Math.max(Math.min(...values, high), last.lower_bound / 2);
  const up = roundScale(low, high, isTimed ? secondsText : (cost) => cost.toExponential(3));
  const marks = (x, y) => series.map(({ points, colour }) => {
    const shown = points.filter(([, value]) => value >= up.low && value <= up.high);
    const stairs = shown.flatMap(([time, value], i) => [[x(time), y(value)], [x(shown[i + 1]?.[0] ?? last.seconds), y(value)]]);
    return [line(stairs, colour), ...shown.slice(-1).map(([time, value]) => dot([x(time), y(value)], colour, costText(value)))];
  });
  return [chart(roundScale(0, last.seconds, secondsText), up, "Cost and bound over the search", marks),
    legend(series.map(({ name, colour }) => [name, colour]))];
}

function frontier() {
  const points = plan.frontier;
  const across = roundScale(0, greatest(points.map((one) => one.peak_memory)), bytesText);
  const up = roundScale(0, greatest(points.map((one) => one.cost)), secondsText);
  const marks = (x, y) => {
    const place = (one) => [x(one.peak_memory), y(one.cost)];
    const hint = (one) => `${secondsText(one.cost)} in ${bytesText(one.peak_memory)}`;
    return [line(points.map(place), COLOURS[4]), points.map((one) => dot(place(one), COLOURS[4], hint(one))),
      dot(place(plan), COLOURS[0], hint(plan), 6)];
  };
  return [chart(across, up, "Step time against memory", marks), legend([["this plan", COLOURS[0]], ["the others", COLOURS[4]]])];
}

function meshes() {
  const outcome = ({ refusal, status, cost }) =>
    refusal ? `not searched: ${refusal}` : status === "infeasible" ? "nothing fits" : cost && secondsText(cost);
  const rows = plan.meshes.map((one) =>
    [stagedText(one.stages, one.mesh), String(one.micro_batches), outcome(one), one.lower_bound && secondsText(one.lower_bound)]);
  return html("div", { class: "long" }, table(["Mesh", "Micro-batches", "Best step found", "Lower bound"], rows));
}

function shortfall() {
  const { least_memory: least, memory } = plan.shortfall;
  return table([`${bytesText(least)} would do`, "", ""],
    Object.entries(memory).map(([name, bytes], index) => [name, bar(bytes / least, COLOURS[index]), bytesText(bytes)]));
}

// A plan may leave out any field that follows from its choices.
const SECTIONS = [
  { draw: verdict, needs: true, isWide: true },
  { title: "What fills the memory", draw: shortfall, needs: plan.shortfall },
  { title: "Beside the usual recipes", draw: baselines, needs: hasPlan && (plan.baselines || bestWithoutStages(plan)), isWide: true },
  { title: "Schedule", draw: () => scheduleTimeline(plan), needs: hasStages && plan.pipeline, isWide: true },
  { title: "Stages", draw: () => stageTable(plan), needs: plan.pipeline?.by_stage, isWide: true },
  { title: "Time by layer", draw: timeByLayer, needs: plan.seconds_by_layer },
  { title: "Time by collective", draw: timeByCollective, needs: plan.seconds_by_collective && plan.breakdown },
  { title: "Peak memory per device, by stage", draw: () => memoryByStage(plan), needs: plan.pipeline?.by_stage },
  { title: hasStages ? "Memory in the fullest stage's fullest passes" : "Memory per device over the step", draw: memoryOverStep, needs: plan.memory_over_step },
  { title: "Cost and bound over the search", draw: history, needs: plan.run?.history?.length },
  { title: "Predicted step time against memory", draw: frontier, needs: plan.frontier },
  { title: "Meshes that were tried", draw: meshes, needs: plan.meshes },
  { title: "Weights and operators", draw: () => operatorTable(plan), needs: plan.rows.length, isWide: true },
];

function contentOf(draw) {
  try {
    return draw();
  } catch (error) {
    return html("p", { class: "fault" }, `The plan's data for this part is damaged (${error.message}); solve again.`);
  }
}

document.title = `${plan.title} - Shardwright`;
for (const { title, draw, needs, isWide } of SECTIONS) {
  if (!needs) continue;
  const section = html("section", { class: isWide ? "wide" : "" }, title && html("h2", {}, title), contentOf(draw));
  document.querySelector("main").append(section);
}
