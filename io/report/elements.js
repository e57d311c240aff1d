// Every string becomes a text node, so a name from a model can never be markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function table(header, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", header), rows.map((cells) => row("td", cells)));
}

function bar(share, colour) {
  return html("div", { class: "bar", style: `width: ${100 * share || 0}%; background: ${colour}` });
}

const COLOURS = ["#3b7dd8", "#e8833a", "#4aa564", "#9467bd", "#8c8c8c", "#d6b53c"];
const ALARM = "#d64545";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const greatest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const countText = (count) => count.toLocaleString("en-US", { maximumFractionDigits: 0 });
const shortText = (number, digits = 4) => String(Number(number.toPrecision(digits)));
const shareText = (share) => `${shortText(100 * share || 0, 3)}%`;
const plural = (count, one, many = `${one}s`) => `${countText(count)} ${count === 1 ? one : many}`;
const shortList = (texts) => (texts.length > 5 ? [...texts.slice(0, 3), "...", texts.at(-1)] : texts).join(", ");

// Such as "0-3, 7".
function rangesText(numbers) {
  const ranges = [];
  for (const number of [...new Set(numbers)].sort((one, other) => one - other)) {
    if (ranges.at(-1)?.last === number - 1) ranges.at(-1).last = number;
    else ranges.push({ first: number, last: number });
  }
  return shortList(ranges.map(({ first, last }) => (first === last ? String(first) : `${first}-${last}`)));
}

function timeText(seconds, digits) {
  if (seconds >= 1 || seconds === 0) return `${shortText(seconds, digits)} s`;
  return seconds >= 1e-3 ? `${shortText(seconds * 1e3, digits)} ms` : `${shortText(seconds * 1e6, digits)} µs`;
}

const secondsText = (seconds) => timeText(seconds, 4);
// Two moments late in a long step differ only in their later digits.
const instantText = (seconds) => timeText(seconds, 7);

function binaryPower(bytes) {
  return Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
}

function bytesText(bytes) {
  const power = binaryPower(bytes);
  return `${shortText(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}
