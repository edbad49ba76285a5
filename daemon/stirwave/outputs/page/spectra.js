// The scrolling spectrograms. Each keeps a ring of pixel columns, one for every 10 ms.

import { byId, html, percent, setChildren, setText } from "./dom.js";

const FRAME_RATE_HZ = 100;
const COLUMNS = 1600;
const MAX_DOPPLER_HZ = 60;
const PIXELS_PER_S = 48;
const GLIDE_S = 0.25; // the view trails the data by this much, to scroll smoothly between blocks
const SILENCE_MS = 2000;
// White is the strongest recent trace, but never under this, so that a still room stays dark.
const FAINTEST_WHITE = 0.03;
const WHITE_HALF_LIFE_S = 2;
const SEN_BOOST = 2; // its traces are one bin thin, and look fainter than they are
const GAMMA = 0.7;
const STOPS = [[7, 11, 20], [22, 32, 84], [24, 96, 140], [36, 176, 164], [178, 228, 130], [255, 252, 224]];

const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const position = (level / 256) * (STOPS.length - 1);
  const [low, high] = STOPS.slice(Math.floor(position));
  return [...low.map((value, channel) => value + (high[channel] - value) * (position % 1)), 255];
});
const prefersStillness = matchMedia("(prefers-reduced-motion: reduce)");
const panes = [["raw", "Raw"], ["enhanced", "SEN"]].map(([id, title]) => ({
  canvas: byId(id),
  title,
  ring: html("canvas", { width: COLUMNS }).getContext("2d"),
}));

let latest = null; // the newest block: its link, last column and time of arrival
let white = 0;
let senGain = null; // a SEN's output has a scale of its own: the running ratio of its peaks to raw
let viewT = 0;
let paintedMs = 0;
let isPaintDue = false;

export const chosenLink = () => byId("doppler-link").value || null;

export function resetSpectra() {
  latest = senGain = null;
  white = 0;
  for (const { ring } of panes) ring.clearRect(0, 0, COLUMNS, ring.canvas.height);
}

// The layout of `buffer` is in spectrum_frames.py.
export function addSpectra(buffer, state) {
  const header = new DataView(buffer);
  const [frames, bins, link, linkCount] = new Uint16Array(buffer, 24, 4);
  const levels = new Uint8Array(buffer, 32 + 2 * linkCount);
  const [first, last] = [0, 8].map((at) => Math.round(header.getFloat64(at, true) * FRAME_RATE_HZ));
  if (latest?.link !== link || last < latest.column) resetSpectra();

  const [rawPeak, senPeak] = [16, 20].map((at) => header.getFloat32(at, true));
  const decay = 0.5 ** (frames / FRAME_RATE_HZ / WHITE_HALF_LIFE_S);
  white = Math.max(FAINTEST_WHITE, rawPeak, white * decay);
  senGain = decay * (senGain ?? senPeak / rawPeak) + ((1 - decay) * senPeak) / rawPeak;
  const brightness = [rawPeak / white, (SEN_BOOST * senPeak) / senGain / white];

  panes.forEach((pane, plane) => {
    const values = levels.subarray(plane * frames * bins, (plane + 1) * frames * bins);
    pane.canvas.hidden = !values.length;
    if (!values.length) return;
    if (pane.ring.canvas.height !== bins) pane.ring.canvas.height = bins;
    const missed = latest ? Math.min(first - latest.column - 1, COLUMNS) : 0;
    if (missed > 1) aroundRing(first - missed, (x) => pane.ring.clearRect(x, 0, missed, bins));
    const image = colour(values, frames, bins, brightness[plane]);
    aroundRing(first, (x) => pane.ring.putImageData(image, x, 0));
  });
  latest = { link, column: first + frames - 1, arrivedMs: performance.now() };
  offerLinks(new Uint16Array(buffer, 32, linkCount), link, state.site.layout.links);
  drawSpectra(state);
}

function aroundRing(column, draw) {
  const x = ((column % COLUMNS) + COLUMNS) % COLUMNS;
  draw(x);
  draw(x - COLUMNS);
}

// `brightness` is that of the block's peak, where 1 is white.
function colour(values, frames, bins, brightness) {
  const image = new ImageData(frames, bins);
  values.forEach((value, index) => {
    const pixel = (bins - 1 - (index % bins)) * frames + Math.floor(index / bins);
    const share = Math.min(1, (value / 255) ** 2 * brightness);
    image.data.set(PALETTE[Math.floor(255 * share ** GAMMA)], 4 * pixel);
  });
  return image;
}

function offerLinks(indices, shown, links) {
  const select = byId("doppler-link");
  const names = [...indices].filter((index) => links[index]).map((index) => links[index].name);
  const wanted = names.includes(select.value) ? select.value : links[shown]?.name;
  setChildren("doppler-link", names.map((name) => html("option", { value: name }, name)));
  if (select.value !== wanted) select.value = wanted;
  select.hidden = names.length < 2;
}

export function drawSpectra(state) {
  if (isPaintDue) return;
  isPaintDue = true;
  requestAnimationFrame((nowMs) => {
    isPaintDue = false;
    const ageMs = latest ? nowMs - latest.arrivedMs : Infinity;
    const hasSen = state.site.models.some((model) => model.task === "sen");
    setText("doppler-note", ageMs > SILENCE_MS ? "No spectra are arriving" : hasSen ? "" : "No SEN model");

    const dataT = latest ? (latest.column + 1) / FRAME_RATE_HZ : 0;
    const glidedT = Math.max(viewT + (nowMs - paintedMs) / 1000, dataT - GLIDE_S);
    viewT = prefersStillness.matches ? dataT : Math.min(dataT, glidedT);
    paintedMs = nowMs;
    for (const pane of panes) if (!pane.canvas.hidden) paint(pane, state.gestures);
    if (viewT < dataT) drawSpectra(state);
  });
}

function paint({ canvas, ring, title }, gestures) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [pixelsWide, pixelsHigh] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== pixelsWide) canvas.width = pixelsWide;
  if (canvas.height !== pixelsHigh) canvas.height = pixelsHigh;
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);

  const ringS = COLUMNS / FRAME_RATE_HZ;
  const spanS = Math.min(width / PIXELS_PER_S, ringS - 1);
  const xOf = (t) => width * (1 - (viewT - t) / spanS);
  const seamX = Math.round(xOf(Math.floor(viewT / ringS) * ringS));
  const ringWidth = Math.round((width * ringS) / spanS);
  for (const x of [seamX - ringWidth, seamX]) pen.drawImage(ring.canvas, x, 0, ringWidth, height);

  pen.font = "600 11px system-ui, sans-serif";
  for (const gesture of latest ? gestures : []) {
    if (xOf(gesture.end) > 0) markGesture(pen, gesture, xOf(gesture.start), xOf(gesture.end), height);
  }
  pen.fillStyle = "#fff";
  pen.fillText(title, 9, 17);
  pen.font = "10px system-ui, sans-serif";
  pen.fillStyle = "#d3deea";
  pen.strokeStyle = "#070b14b0";
  pen.lineWidth = 3;
  pen.lineJoin = "round";
  for (const [hz, label] of [[30, "+30 Hz"], [0, "0"], [-30, "−30"]]) {
    const y = (height / 2) * (1 - hz / MAX_DOPPLER_HZ) + 3;
    pen.strokeText(label, 9, y);
    pen.fillText(label, 9, y);
  }
  const note = `last ${Math.round(spanS)} s`;
  pen.fillText(note, width - 9 - pen.measureText(note).width, 17);
}

function markGesture(pen, { label, confidence }, left, right, height) {
  const text = `${label} ${percent(confidence)}`;
  pen.fillStyle = "#ffffff0d";
  pen.fillRect(left, 0, right - left, height);
  pen.fillStyle = "#ffd98a";
  pen.fillRect(left, height - 4, right - left, 4);
  pen.fillText(text, (left + right - pen.measureText(text).width) / 2, height - 11);
}
