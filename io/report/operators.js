// Draws a square for each device, with one colour for each piece. The later mesh axes run across.
function drawLayout(look, mesh, isWeight) {
  const longest = mesh.length > 4 ? 2 : 4;
  const axes = mesh.map(({ name, size }) => ({ name, size: Math.min(size, longest) }));
  const count = (some) => some.reduce((product, axis) => product * axis.size, 1);
  const columns = count(axes.slice(Math.floor(axes.length / 2)));
  const splitting = look.layout.flat().map((name) => axes.findIndex((axis) => axis.name === name));
  const cell = columns > 16 ? 1 : 7;
  const canvas = html("canvas", { width: cell * columns, height: (cell * count(axes)) / columns });
  const pen = canvas.getContext("2d");
  for (let device = 0; device < count(axes); ++device) {
    const place = (axis) => Math.floor(device / count(axes.slice(axis + 1))) % axes[axis].size;
    const piece = splitting.reduce((number, axis) => number * axes[axis].size + place(axis), 0);
    const lightness = look.partial.length > 0 && !isWeight ? 82 : 55;
    pen.fillStyle = splitting.length > 0 ? `hsl(${215 + 137.5 * piece}, 60%, ${lightness}%)` : `hsl(0, 0%, ${lightness + 5}%)`;
    const side = Math.max(cell - 1, 1);
    pen.fillRect(cell * (device % columns), cell * Math.floor(device / columns), side, side);
  }
  return canvas.toDataURL();
}

const layoutText = (look) => look.layout.map((axes) => axes.join("+") || "_").join(",");

// A row stands for like entries of many layers. Where the search names some of them, the cell gives only their stages.
function stageCell(row, words, stageOfPart) {
  const names = (row.members ?? [row.name]).map((name) => name.toLowerCase());
  const naming = words.filter((word) => names.some((name) => name.includes(word)));
  const found = row.parts.filter((_, member) => naming.every((word) => names[member].includes(word)));
  const isNarrowed = found.length > 0 && found.length < names.length;
  const parts = [...new Set((isNarrowed ? found : row.parts).flat())];
  return html("td", { class: "stage" }, rangesText(parts.map((part) => stageOfPart[part])),
    html("div", { class: "faint" }, parts.length > 0 && `${parts.length > 1 ? "parts" : "part"} ${rangesText(parts)}`,
      isNarrowed && `, for the ${countText(found.length)} found`));
}

function operatorTable(plan) {
  const ROWS_AT_ONCE = 60;
  const pictures = new Map();
  let words = [];
  function tensor(number, isWeight) {
    const look = plan.looks[number];
    const key = JSON.stringify([look.layout, look.partial, isWeight]);
    if (!pictures.has(key)) pictures.set(key, drawLayout(look, plan.mesh, isWeight));
    const further = `${isWeight ? "optimizer over" : "partial over"} ${look.partial.join("+")}`;
    const note = [`[${look.shape.join(", ")}]`, look.partial.length > 0 && `, ${further}`];
    return html("span", { class: "tensor" }, html("img", { src: pictures.get(key), alt: "" }),
      html("span", {}, layoutText(look), html("div", { class: "faint" }, note)));
  }
  function rowOf(row) {
    const notes = [row.members && `${countText(row.members.length)} alike`, row.fused && "fused", row.recomputed && "recomputed"];
    const tensors = (numbers = []) => html("td", {}, numbers.map((number) => tensor(number, !row.inputs)));
    return html("tr", {}, html("td", { class: "name" }, row.name),
      html("td", {}, row.type, html("div", { class: "faint" }, notes.filter(Boolean).join(", "))),
      row.parts && stageCell(row, words, plan.stage_of_part), tensors(row.inputs), tensors(row.outputs));
  }
  function textOf(row) {
    const layouts = [...(row.inputs ?? []), ...row.outputs].map((number) => layoutText(plan.looks[number]));
    return (row.text ??= [row.name, row.type, layouts, row.members ?? []].flat().join("\n").toLowerCase());
  }

  const search = html("input", { type: "search", placeholder: "Search names, types and layouts", "aria-label": "Search" });
  const body = html("tbody", {});
  const more = html("button", {}, "Show more");
  const status = html("p", { id: "matches" });
  let matches = plan.rows;
  function showMore() {
    body.append(...matches.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map(rowOf));
    more.hidden = body.rows.length === matches.length;
    status.textContent = `${countText(body.rows.length)} of ${countText(matches.length)} rows`;
  }
  more.addEventListener("click", showMore);
  search.addEventListener("input", () => {
    words = search.value.toLowerCase().split(" ").filter(Boolean);
    matches = plan.rows.filter((row) => words.every((word) => textOf(row).includes(word)));
    body.replaceChildren();
    showMore();
  });
  showMore();
  const header = ["Name", "Type", plan.stage_of_part ? "Stage" : [], "Inputs", "Results, or how it is stored"].flat().map((text) => html("th", {}, text));
  return [
    html("p", {}, `Each square is a device${plan.stage_of_part ? " of one stage" : ""}, with long axes shortened. `,
      "Devices of one colour hold the same piece. Grey is whole, and pale is a partial sum."),
    search, html("table", { id: "operators" }, html("thead", {}, html("tr", {}, header)), body), status, more,
  ];
}
