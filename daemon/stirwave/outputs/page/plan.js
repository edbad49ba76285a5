// The floor plan, with y pointing up. Built once for a site, and then only restyled.

import { byId, html, percent, setChildren, setText, svg } from "./dom.js";

const SIZE = 400; // of the longer side, in SVG units
const MARGIN = 14;
const FIGURE = "M0-9a4 4 0 1 0 0 8a4 4 0 1 0 0-8M-7.5 8a7.5 7 0 0 1 15 0z";

let parts = null;

export function buildPlan({ grid, links, zones }) {
  const placed = links.filter((link) => link.tx_m && link.rx_m);
  byId("plan-card").hidden = !grid && placed.length < 2;
  parts = null;
  if (byId("plan-card").hidden) return;

  const points = placed.flatMap((link) => [link.tx_m, link.rx_m]);
  if (grid) points.push(corner(grid, 0, 0), corner(grid, grid.columns, grid.rows));
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs), Math.max(...ys)];
  const [width, height] = [Math.max(...xs) - left, top - Math.min(...ys)];
  const scale = SIZE / (Math.max(width, height) || 1);
  const place = ([x, y]) => [MARGIN + (x - left) * scale, MARGIN + (top - y) * scale];

  const side = grid ? grid.cell_size_m * scale : 0;
  const topLeft = (cell) =>
    place(corner(grid, (cell - 1) % grid.columns, Math.ceil(cell / grid.columns)));
  const numbers = Array.from({ length: grid ? grid.columns * grid.rows : 0 }, (_, i) => i + 1);
  parts = {
    side,
    topLeft,
    cells: numbers.map((cell) => buildCell(cell, topLeft(cell), side)),
    links: new Map(placed.map((link) => [link.name, buildLink(link, place)])),
    zones: new Map(Object.keys(zones).map((name) => [name, buildZone(name, zones[name], grid, topLeft, side)])),
    people: svg("g"),
  };
  byId("plan").setAttribute("viewBox", `0 0 ${width * scale + 2 * MARGIN} ${height * scale + 2 * MARGIN}`);
  byId("plan").replaceChildren(
    ...parts.cells,
    ...parts.links.values(),
    ...parts.zones.values(),
    ...placed.flatMap((link) => buildRadios(link, place)),
    parts.people,
  );
}

const corner = (grid, column, row) => [
  grid.origin_m[0] + column * grid.cell_size_m,
  grid.origin_m[1] + row * grid.cell_size_m,
];

function buildCell(cell, [x, y], side) {
  const gap = Math.min(1.5, side / 20);
  const box = { x: x + gap, y: y + gap, width: side - 2 * gap, height: side - 2 * gap, rx: 4 * gap };
  return svg(
    "g",
    { "data-cell": cell },
    svg("title"),
    svg("rect", { ...box, class: "floor" }),
    svg("rect", { ...box, class: "cell" }),
    side > 30 ? svg("text", { x: x + 9, y: y + side - 9, class: "number" }, cell) : "",
  );
}

function buildLink(link, place) {
  const [[x1, y1], [x2, y2]] = [place(link.tx_m), place(link.rx_m)];
  return svg("line", { x1, y1, x2, y2 }, svg("title", {}, link.name));
}

function buildRadios(link, place) {
  const [[x, y], [cx, cy]] = [place(link.tx_m), place(link.rx_m)];
  return [
    svg("path", { d: `M${x} ${y - 8}l7.5 13h-15z`, class: "sender" }, svg("title", {}, "Sender")),
    svg("circle", { cx, cy, r: 5, class: "receiver" }, svg("title", {}, `Receiver of ${link.name}`)),
  ];
}

// A zone's outline is every cell edge that has no cell of the zone on its other side.
function buildZone(name, cells, { columns }, topLeft, side) {
  const inside = new Set(cells);
  const edges = cells.flatMap((cell) => {
    const [x, y] = topLeft(cell);
    return [
      inside.has(cell + columns) ? "" : `M${x} ${y}h${side}`,
      inside.has(cell - columns) ? "" : `M${x} ${y + side}h${side}`,
      (cell - 1) % columns && inside.has(cell - 1) ? "" : `M${x} ${y}v${side}`,
      cell % columns && inside.has(cell + 1) ? "" : `M${x + side} ${y}v${side}`,
    ];
  });
  const [x, y] = cells.map(topLeft).sort((a, b) => a[1] - b[1] || a[0] - b[0])[0];
  const label = name.length > 16 ? `${name.slice(0, 15)}…` : name;
  return svg("g", {}, svg("path", { d: edges.join("") }), svg("text", { x: x + 9, y: y + 20 }, label));
}

export function drawPlan(state) {
  if (!parts) return;
  parts.cells.forEach((cell, index) => {
    const probability = state.location?.probabilities[index];
    cell.firstChild.textContent = `Cell ${index + 1}` + (probability ? `: ${percent(probability)}` : "");
    cell.classList.toggle("lit", probability > 0.4);
    cell.querySelector(".cell").style.fillOpacity = 0.7 * (probability ?? 0);
  });
  for (const [name, line] of parts.links) {
    line.setAttribute("class", `link ${state.links.find((e) => e.link === name)?.state ?? "silent"}`);
  }
  const chips = [...parts.zones].map(([name, outline]) => {
    const verdict = state.zones.find((event) => event.zone === name)?.state ?? "unknown";
    outline.setAttribute("class", `zone ${verdict}`);
    const tone = verdict === "occupied" ? "zone" : "";
    return html("li", { class: "badge", "data-tone": tone }, `${name}: ${verdict}`);
  });
  setChildren("zones", chips);
  drawPeople(parts.cells.length ? (state.location?.cells ?? []) : []);
  setText("whereabouts", whereabouts(state));
}

// Those who stay keep their figure, and a spare figure glides to a new cell.
function drawPeople(cells) {
  const figures = [...parts.people.children];
  const cellOf = (figure) => Number(figure.dataset.person);
  const spare = figures.filter((figure) => !cells.includes(cellOf(figure)));
  for (const cell of cells.filter((each) => !figures.map(cellOf).includes(each))) {
    const figure =
      spare.pop() ??
      parts.people.appendChild(svg("g", { class: "person" }, svg("circle", { r: 17 }), svg("path", { d: FIGURE })));
    const [x, y] = parts.topLeft(cell).map((edge) => edge + parts.side / 2);
    figure.dataset.person = cell;
    figure.style.transform = `translate(${x}px, ${y}px) scale(${Math.min(1, parts.side / 45)})`;
  }
  spare.forEach((figure) => figure.remove());
}

function whereabouts({ location, site, models }) {
  if (!site.locates) return site.layout.grid ? "Location needs the links' positions" : "Location needs a grid";
  if (!location) {
    const locator = models.find((model) => model.task === "location");
    return locator?.reason ? `No location: ${locator.reason}` : "No location yet";
  }
  const { cells, count, reason } = location;
  const who = count === 1 ? "1 person in cell" : `${count} people in cells`;
  return (count ? `${who} ${cells.join(", ")}` : "Nobody on the grid") + (reason ? `, ${reason}` : "");
}
