const stageCount = (plan) => plan.options?.stages ?? 1;
const stagedText = (stages, mesh) => (stages > 1 ? `${stages} stages of ${mesh}` : mesh);
const scheduleText = ({ schedule, chunks }) => (schedule === "interleaved" ? `${schedule} with ${chunks} chunks` : schedule);

function bestWithoutStages(plan) {
  const candidates = (plan.meshes ?? []).filter(({ stages = 1, cost }) => stages === 1 && cost !== undefined);
  return stageCount(plan) > 1 && candidates.sort((one, other) => one.cost - other.cost)[0];
}

// A part without layers is named by its first operator.
function contentsText({ first_layer: first, layers, first_operator: name }) {
  if (first === undefined) return name;
  return layers > 1 ? `${first}-${first + layers - 1}` : String(first);
}

const isTraining = (plan) => plan.options.phase === "training";

function stageRow(plan, stage) {
  const { pipeline, memory_limit: limit } = plan;
  const parts = pipeline.parts.filter((part) => part.stage === stage);
  const total = (key) => sum(parts.map((part) => part[key]));
  const { busy_seconds: busy, update_seconds: update } = pipeline.by_stage[stage];
  const peak = pipeline.peak_memory[stage];
  const training = [secondsText(total("backward_seconds")), secondsText(update), countText(total("layers_recomputed"))];
  return [
    String(stage), countText(total("layers")), secondsText(total("forward_seconds")), ...(isTraining(plan) ? training : []),
    shareText(busy / pipeline.makespan_seconds), bar(Math.min(peak / limit, 1), peak > limit ? ALARM : COLOURS[0]),
    `${bytesText(peak)}, ${shareText(peak / limit)}`, shortList(parts.map(contentsText)),
  ];
}

function stageTable(plan) {
  const header = ["Stage", "Layers", "Forward", ...(isTraining(plan) ? ["Backward", "Update", "Layers recomputed"] : []), "Busy",
    `Peak memory, of ${bytesText(plan.memory_limit)}`, "", "Layers of its parts"];
  return [
    html("div", { class: "long stages" }, table(header, plan.pipeline.by_stage.map((_, stage) => stageRow(plan, stage)))),
    html("p", {}, "The times are predicted, and a pass's time is for one micro-batch. ",
      "Busy is the share of the time up to the step's last pass that the stage spends in passes."),
  ];
}

function memoryByStage(plan) {
  const memories = plan.pipeline.by_stage.map(({ memory }) => memory);
  const kinds = Object.keys(memories[0]);
  const columns = memories.map((memory, stage) => {
    const values = kinds.map((kind) => memory[kind]);
    return { values, hint: `stage ${stage}: ${bytesText(sum(values))}` };
  });
  const every = Math.ceil(columns.length / 16);
  const ticks = columns.flatMap((_, stage) => (stage % every === 0 ? [[stage + 0.4, String(stage)]] : []));
  return memoryChart(plan, "Peak memory by stage", { kinds, columns, ticks, gap: 0.2 });
}
