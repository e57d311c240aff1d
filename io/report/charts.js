const CHART = { width: 560, height: 210, left: 78, right: 30, top: 8, bottom: 26 };

// A range that ends on round numbers, with about four steps. Bytes are round in powers of 1024.
function roundScale(low, high, text) {
  const unit = text === bytesText ? 1024 ** binaryPower(high) : 1;
  const rough = (high - low || high || 1) / unit / 4;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = unit * magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= 0.999 * rough);
  const first = Math.floor(low / step);
  const count = Math.max(Math.ceil(high / step) - first, 1);
  const values = Array.from({ length: count + 1 }, (_, i) => (first + i) * step);
  return { low: values[0], high: values[count], ticks: values.map((value) => [value, text(value)]) };
}

// Draws a chart's frame around the marks from `draw(x, y)`, where x and y map values to pixels.
function chart(across, up, label, draw, size = CHART) {
  const { width, height, left, right, top, bottom } = size;
  const share = (value, scale) => (value - scale.low) / (scale.high - scale.low || 1);
  const x = (value) => left + share(value, across) * (width - left - right);
  const y = (value) => height - bottom - share(value, up) * (height - top - bottom);
  const rows = up.ticks.map(([value, text]) => [
    svg("line", { class: "grid", x1: left, x2: width - right, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 7, y: y(value) + 4, "text-anchor": "end" }, text),
  ]);
  const columns = across.ticks.map(([value, text]) =>
    svg("text", { x: x(value), y: height - 7, "text-anchor": "middle" }, text));
  const frame = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label };
  return svg("svg", frame, rows, columns, draw(x, y));
}

function legend(entries) {
  const key = ([name, colour]) => html("span", {}, html("i", { style: `background: ${colour}` }), name);
  return html("div", { class: "legend" }, entries.map(key));
}

function line(points, colour, more = {}) {
  return svg("polyline", { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": 2, ...more });
}

function dot([cx, cy], colour, hint, r = 3) {
  return svg("circle", { cx, cy, r, fill: colour }, svg("title", {}, hint));
}

// Draws stacked columns. Each has its `values` from the bottom up, and a `hint` for its tooltip.
function stack(columns, x, y, gap) {
  return columns.map(({ values, hint }, index) => {
    const width = (x(index + 1) - x(index)) * (1 - gap);
    const boxes = values.map((value, layer) => {
      const top = y(sum(values.slice(0, layer + 1)));
      return svg("rect", { x: x(index), y: top, width, height: y(0) - y(value), fill: COLOURS[layer] });
    });
    return svg("g", { "shape-rendering": "crispEdges" }, svg("title", {}, hint), boxes);
  });
}

// Draws columns of memory by kind under the plan's limit. A limit far above the peak would flatten
// the columns, so it is then left out.
function memoryChart({ memory_limit: limit, peak_memory: peak }, label, { kinds, columns, ticks, gap }) {
  const isNear = limit <= 5 * peak;
  const up = roundScale(0, isNear ? Math.max(limit, peak) : peak, bytesText);
  const limitLine = (x, y) => line([0, columns.length].map((at) => [x(at), y(limit)]), ALARM, { "stroke-dasharray": "6 4" });
  return [
    chart({ low: 0, high: columns.length, ticks }, up, label, (x, y) => [stack(columns, x, y, gap), isNear && limitLine(x, y)]),
    legend([...kinds.map((name, index) => [name, COLOURS[index]]), [`limit, ${bytesText(limit)}${isNear ? "" : ", far above"}`, ALARM]]),
  ];
}
