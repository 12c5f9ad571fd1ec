// The one state from which the page is drawn. It is a flat object of strings, and is the address.
const MOST_UNDOS = 200;

export function changed(state, changes) {
  const texts = Object.entries(changes).map(([name, value]) => [name, String(value)]);
  return { ...state, ...Object.fromEntries(texts) };
}

export class Store {
  #defaults;
  #listener;
  #past = [];
  #future = [];
  #settled;

  constructor(defaults, listener) {
    this.#defaults = defaults;
    this.#listener = listener;
    const given = [...new URLSearchParams(location.search)].filter(([name]) => name in defaults);
    this.state = this.#settled = { ...defaults, ...Object.fromEntries(given) };
    // The tab's own history comes back after a reload.
    const kept = JSON.parse(sessionStorage.getItem("history"));
    if (kept) {
      this.#past = kept.past;
      this.#future = kept.future;
      this.#settled = kept.settled;
    }
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  // A change in the middle of a drag, which `commit` will make one step of the history.
  preview(changes) {
    this.state = changed(this.state, changes);
    this.#listener(this.state);
  }

  commit(changes = {}) {
    this.preview(changes);
    const differs = (name) => name !== "model" && this.state[name] !== this.#settled[name];
    if (Object.keys(this.state).some(differs)) {
      this.#past = [...this.#past, this.#settled].slice(-MOST_UNDOS);
      this.#future = [];
    }
    this.#settle(this.state);
  }

  undo() {
    this.#travel(this.#past, this.#future);
  }

  redo() {
    this.#travel(this.#future, this.#past);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.#settle({ ...from.pop(), model: this.state.model });
  }

  #settle(state) {
    this.state = this.#settled = state;
    // Another save of the model may start from other seeds, so these are always written.
    const isSaid = ([name, value]) =>
      ["model", "shape", "texture"].includes(name) || value !== this.#defaults[name];
    history.replaceState(null, "", `?${new URLSearchParams(Object.entries(state).filter(isSaid))}`);
    const kept = { past: this.#past, future: this.#future, settled: state };
    sessionStorage.setItem("history", JSON.stringify(kept));
    this.#listener(state);
  }
}

export const randomSeed = () => Math.floor(Math.random() * 1e6);

export const isOwnMesh = (state) => state.shape.startsWith("mesh-");

// The code of the "shape" or the "texture", with its blend as a last step.
export function codeOf(state, part) {
  const share = Number(state[`${part}_blend`]);
  return share ? `${state[part]}_${state[`${part}_toward`]}x${share}` : state[part];
}

// The changes that give a part this code and no blend.
export const withCode = (part, code) => ({ [part]: code, [`${part}_blend`]: 0 });

function address(path, state, names) {
  const codes = { shape: codeOf(state, "shape"), texture: codeOf(state, "texture") };
  const axes = isOwnMesh(state) ? ["up", "front"] : [];
  const others = ["model", ...axes, ...names].map((name) => [name, state[name]]);
  return `/api/${path}?${new URLSearchParams([...Object.entries(codes), ...others])}`;
}

export const pictureAddress = (state) =>
  address("picture.png", state, ["azimuth", "elevation", "show"]);
export const assetAddress = (state) =>
  address("object.glb", state, ["triangles", "texture_size", "height"]);
export const variationsAddress = (state) => address("variations", state, ["part", "page"]);
export const codesAddress = (state) => address("codes.npz", state, ["azimuth", "elevation"]);
