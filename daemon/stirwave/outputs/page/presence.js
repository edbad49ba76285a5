// The verdict, and its timeline.

import { byId, clockTime, html, sentence, setChildren, setText } from "./dom.js";

const look = (event) => (event.state === "occupied" && event.motion ? "moving" : event.state);

export function drawPresence(state, isStale) {
  // An old "vacant" must not stand on the page once nobody vouches for it.
  const presence = isStale ? { state: "unknown", reason: "no live data" } : state.presence;
  byId("presence").dataset.state = look(presence);
  setText("presence-state", sentence(presence.state));
  setText("presence-reason", sentence(presence.reason));
  document.title = `${sentence(presence.state)} · ${state.site.name} · stirwave`;
  drawTimeline(state, Number(byId("span").value));
}

function drawTimeline({ history, t }, spanS) {
  const start = Math.max(0, t - spanS);
  const stretches = [];
  history.forEach((event, index) => {
    const from = Math.max(event.t, start);
    const to = history[index + 1]?.t ?? t;
    if (to <= start) return;
    const title = `${clockTime(event.t)} ${event.state}: ${event.reason}`;
    const stretch = html("div", { "data-state": look(event), title });
    stretch.style.left = `${((from - start) / spanS) * 100}%`;
    stretch.style.width = `calc(${((to - from) / spanS) * 100}% + 1px)`;
    stretches.push(stretch);
  });
  setChildren("timeline", stretches);
  const labels = [0, 0.5, 1].map((share) => html("span", {}, clockTime(start + share * spanS)));
  setChildren("timeline-axis", labels);
}
