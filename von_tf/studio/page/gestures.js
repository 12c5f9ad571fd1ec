// Turning and zooming by mouse, finger and key. Each whole gesture is one step of the history.
const DEGREES_ACROSS = 240;
const KEY_DEGREES = 10;
const KEY_ZOOM = 1.2;
const WHEEL_REST = 300;
const KEYS = {
  ArrowLeft: [KEY_DEGREES, 0, 1],
  ArrowRight: [-KEY_DEGREES, 0, 1],
  ArrowUp: [0, -KEY_DEGREES, 1],
  ArrowDown: [0, KEY_DEGREES, 1],
  "+": [0, 0, KEY_ZOOM],
  "=": [0, 0, KEY_ZOOM],
  "-": [0, 0, 1 / KEY_ZOOM],
};

const within = (value, { min, max }) => Math.min(Math.max(value, min), max);

export function moved(view, across, up, factor) {
  const azimuth = Math.round(Number(view.azimuth) + across);
  const limits = (name) => document.getElementById(name);
  return {
    azimuth: azimuth - 360 * Math.round(azimuth / 360),
    elevation: within(Math.round(Number(view.elevation) + up), limits("elevation")),
    zoom: Math.round(100 * within(view.zoom * factor, limits("zoom"))) / 100,
  };
}

export function turnByDragging(element, store) {
  const pointers = new Map();
  let start;
  const restart = () => (start = { view: store.state, points: [...pointers.values()] });
  const span = ([a, b]) => Math.hypot(a.x - b.x, a.y - b.y);
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    restart();
  };
  element.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    pointers.set(event.pointerId, event);
    const [first] = start.points;
    const [right, down] = [event.x - first.x, event.y - first.y].map((d) => d / element.clientWidth);
    if (pointers.size > 1) {
      store.preview(moved(start.view, 0, 0, span([...pointers.values()]) / span(start.points)));
    } else if (first.shiftKey) {
      store.preview(moved(start.view, 0, 0, 8 ** -down));
    } else {
      store.preview(moved(start.view, -right * DEGREES_ACROSS, down * DEGREES_ACROSS, 1));
    }
  };
  element.onlostpointercapture = (event) => {
    pointers.delete(event.pointerId);
    restart();
    if (!pointers.size) store.commit();
  };
}

export function zoomByWheelAndKeys(element, store) {
  let rest;
  element.onwheel = (event) => {
    event.preventDefault();
    store.preview(moved(store.state, 0, 0, Math.exp(-event.deltaY / 500)));
    clearTimeout(rest);
    rest = setTimeout(() => store.commit(), WHEEL_REST);
  };
  element.onkeydown = (event) => {
    if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    store.commit(moved(store.state, ...KEYS[event.key]));
  };
}
