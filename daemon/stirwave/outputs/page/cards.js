// The small cards: gestures, the baseline, links, and problems.

import { byId, clockTime, html, percent, sentence, setChildren, setText, svg } from "./dom.js";

const SHOWN_GESTURES = 5;
const LINK_TONES = { ok: "good", degraded: "warn", silent: "bad" };
const BASELINE_TONES = { ready: "good", failed: "bad" };
const NO_PACKETS = { state: "silent", reason: "no packets yet", rate_hz: 0, loss: 0 };

// Labels are the user's own, so a picture is a guess from the name.
const GLYPHS = [
  [/push|pull/i, "M14 6v16M10 10l4-4 4 4M10 18l4 4 4-4"],
  [/sweep|wave/i, "M6 17q8-9 16 0M6 12v5h5M22 12v5h-5"],
  [/clap/i, "M5 14h7M9 11l3 3-3 3M23 14h-7M19 11l-3 3 3 3"],
  [/slide|swipe/i, "M6 14h16M18 10l4 4-4 4"],
  [/circle|\bo\b/i, "M20 10a7 7 0 1 0 1 4M20 5v5h-5"],
  [/zig|\bz\b/i, "M8 8h12L8 20h12"],
  [/^/, "M5 14h4l3-6 4 12 3-6h4"],
];

export function drawGestures({ gestures, site }) {
  const rows = gestures.slice(-SHOWN_GESTURES).reverse().map(({ label, confidence, end }) =>
    html(
      "li",
      {},
      svg("svg", { viewBox: "0 0 28 28", "aria-hidden": true }, svg("path", { d: GLYPHS.find(([name]) => name.test(label))[1] })),
      html("span", { class: "label" }, label),
      html("progress", { value: confidence, "aria-hidden": true }),
      html("span", { class: "muted", title: "Confidence" }, percent(confidence)),
      html("span", { class: "muted" }, clockTime(end)),
    ),
  );
  setChildren("gestures", rows);
  const hint = site.gestures.length
    ? `None yet. Listening for ${site.gestures.join(", ")}.`
    : "This site has no gesture model. To get one, run stirwave record and stirwave-train gesture.";
  setText("gestures-note", rows.length ? "" : hint);
}

export function drawBaseline({ baseline, replay }, isStale) {
  setText("baseline-state", sentence(baseline?.state ?? "none yet"));
  byId("baseline-state").dataset.tone = BASELINE_TONES[baseline?.state] ?? "warn";
  byId("baseline-progress").value = baseline?.progress ?? 0;
  setText("baseline-reason", sentence(baseline?.reason || "what the room looks like with nobody in it"));
  byId("calibrate").hidden = replay;
  byId("calibrate").disabled = isStale;
}

let noteTimer;

export async function calibrate() {
  const note = await fetch("api/calibrate", { method: "POST" }).then(
    async (reply) => (reply.ok ? "Started. Leave the room empty." : sentence(await reply.text())),
    () => "The daemon does not answer.",
  );
  setText("calibrate-note", note);
  clearTimeout(noteTimer);
  noteTimer = setTimeout(setText, 10000, "calibrate-note", "");
}

export function drawLinks({ links, site, status }) {
  // A status has fresh figures; an event has those of its moment, and is all that a replay has.
  const healths = site.layout.links.map(({ name }) => {
    const event = links.find((each) => each.link === name);
    const figures = status?.links.find((each) => each.name === name);
    const newest = event?.t > status?.t ? event : figures;
    return { name, ...NO_PACKETS, ...event, ...figures, ...newest };
  });
  setChildren("links", healths.map(linkTile));
  const okCount = healths.filter((link) => link.state === "ok").length;
  setText("links-summary", `${okCount} of ${healths.length} healthy`);
}

function linkTile({ name, state, reason, remedy, rate_hz, loss, signal_dbm }) {
  const figures = [`${rate_hz.toFixed(rate_hz < 100 ? 1 : 0)}/s`, `${percent(loss)} lost`];
  if (signal_dbm != null) figures.push(`${Math.round(signal_dbm)} dBm`);
  const lines = [
    html("b", { class: "dot" }, name),
    state !== "silent" && html("p", { class: "muted figures" }, ...figures.map((text) => html("span", {}, text))),
    state !== "ok" && html("p", { class: "reason" }, `${sentence(state)}: ${reason}`),
    state !== "ok" && remedy && html("p", { class: "muted" }, sentence(remedy)),
  ];
  return html("li", { "data-tone": LINK_TONES[state] }, ...lines.filter(Boolean));
}

export function drawProblems({ models, status }, isStale) {
  // The floor plan already says why there is no location.
  const suspended = models.filter((model) => model.state === "suspended" && model.task !== "location");
  const problems = [
    ...suspended.map((model) => `Model ${model.model} is suspended: ${model.reason}`),
    ...(status?.problems ?? []),
    status && status.load !== "ok" && `The daemon cannot keep up, and is ${status.load}.`,
    status?.recording.state === "stopped" && `Recording has stopped: ${status.recording.reason}`,
  ];
  const notice = (text) => html("li", { class: "notice", "data-tone": "warn" }, text);
  setChildren("problems", isStale ? [] : problems.filter(Boolean).map(notice));
}
