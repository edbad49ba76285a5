// Builds elements. Text always goes in as text, so no name from a site file can become markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Leaves equal text alone, so that a screen reader announces only real changes.
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Likewise, so that a selection or an animation survives a redraw.
export function setChildren(id, children) {
  const old = byId(id).children;
  const isSame = old.length === children.length && children.every((c, i) => c.isEqualNode(old[i]));
  if (!isSame) byId(id).replaceChildren(...children);
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const percent = (share) => `${Math.round(share * 100)}%`;

// Stream time is Unix time where host times are known, and otherwise counts from 0.
export function clockTime(t) {
  if (t >= 1e9) return new Date(t * 1000).toLocaleTimeString([], { hourCycle: "h23" });
  return `${Math.floor(t / 60)}:${String(Math.floor(t % 60)).padStart(2, "0")}`;
}
