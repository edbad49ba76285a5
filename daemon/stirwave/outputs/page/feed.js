// The connection to the daemon, and the state that its messages add up to.

const SILENCE_MS = 4000; // the daemon sends a heartbeat each second
const RETRY_MS = 1000;
const KEPT_GESTURES = 50;
const KEPT_PRESENCE_CHANGES = 2000;

// Keeps a WebSocket open for good. Returns a function that sends text.
export function connect({ onMessage, onSpectra, onLost }) {
  const address = new URL("api/live", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  let socket;
  let watchdog;

  function expectNews() {
    clearTimeout(watchdog);
    watchdog = setTimeout(lose, SILENCE_MS);
  }

  function lose() {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    onLost();
    setTimeout(open, RETRY_MS);
    // A WebSocket does not say why it failed. If the token has changed, show the sign-in form.
    fetch("healthz").then((reply) => reply.status === 401 && location.reload(), () => {});
  }

  function open() {
    socket = new WebSocket(address);
    socket.binaryType = "arraybuffer";
    socket.onclose = lose;
    socket.onmessage = ({ data }) => {
      expectNews();
      if (typeof data === "string") onMessage(JSON.parse(data));
      else onSpectra(data);
    };
    expectNews();
  }

  open();
  return (text) => socket.readyState === WebSocket.OPEN && socket.send(text);
}

const replace = (events, event, isSame) => [...events.filter((old) => !isSame(old)), event];

export function fold(state, message) {
  state.t = Math.max(state.t, message.t);
  switch (message.type) {
    case "heartbeat":
      state.stalled = message.stalled;
      state.status = message.status;
      break;
    case "presence":
      state.presence = message;
      state.history = [...state.history, message].slice(-KEPT_PRESENCE_CHANGES);
      if (message.state === "unknown") state.location = null;
      break;
    case "gesture":
      state.gestures = [...state.gestures, message].slice(-KEPT_GESTURES);
      break;
    case "zone":
      state.zones = replace(state.zones, message, (old) => old.zone === message.zone);
      break;
    case "link":
      state.links = replace(state.links, message, (old) => old.link === message.link);
      break;
    case "model": {
      const isLocator = message.task === "location";
      const isSame = (old) => (isLocator ? old.task === "location" : old.model === message.model);
      state.models = replace(state.models, message, isSame);
      if (isLocator && message.state === "suspended") state.location = null;
      break;
    }
    case "location":
    case "baseline":
      state[message.type] = message;
  }
}
