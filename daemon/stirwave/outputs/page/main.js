// Joins the feed to the cards.

import { drawBaseline, drawGestures, drawLinks, drawProblems, calibrate } from "./cards.js";
import { byId, clockTime, setText } from "./dom.js";
import { connect, fold } from "./feed.js";
import { buildPlan, drawPlan } from "./plan.js";
import { drawPresence } from "./presence.js";
import { addSpectra, chosenLink, drawSpectra, resetSpectra } from "./spectra.js";

let state = null;
let isLost = false;
let isDrawDue = false;

const send = connect({
  onMessage(message) {
    if (message.type === "state") begin(message);
    else fold(state, message);
    redraw();
  },
  onSpectra: (buffer) => addSpectra(buffer, state),
  onLost() {
    isLost = true;
    redraw();
  },
});

function begin(newState) {
  state = newState;
  isLost = false;
  buildPlan(state.site.layout);
  resetSpectra();
  askForSpectra();
}

// A tab that nobody sees costs the daemon no spectra.
function askForSpectra() {
  if (state) send(document.hidden ? "" : (chosenLink() ?? state.site.layout.links[0].name));
}

// Not on an animation frame, because the title must stay true in a hidden tab.
function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  setTimeout(draw, 10);
}

function draw() {
  isDrawDue = false;
  const isStale = isLost || state.stalled;
  drawConnection(isStale);
  if (!state) return;
  document.querySelector("main").hidden = false;
  setText("site-name", state.site.name);
  byId("simulated").hidden = !(state.site.simulated || state.status?.simulated);
  drawPresence(state, isStale);
  drawPlan(isStale ? { ...state, location: null, zones: [] } : state);
  drawSpectra(state);
  drawGestures(state);
  drawBaseline(state, isStale);
  drawLinks(state);
  drawProblems(state, isStale);
}

function drawConnection(isStale) {
  const cause = isLost ? "No connection to the daemon. Trying again." : "The daemon has stalled.";
  const since = state?.t ? ` What you see is from ${clockTime(state.t)}.` : "";
  document.body.classList.toggle("stale", isStale);
  byId("stale").hidden = !isStale;
  setText("stale", isStale ? cause + since : "");
  setText("connection", isStale ? "Stale" : state.replay ? "Replay" : "Live");
  byId("connection").dataset.tone = isStale ? "bad" : state.replay ? "zone" : "good";
}

document.addEventListener("visibilitychange", askForSpectra);
byId("doppler-link").addEventListener("change", askForSpectra);
byId("span").addEventListener("change", redraw);
byId("calibrate").addEventListener("click", calibrate);
