// The wall of objects to choose from: the model's samples, or variations of one part of an object.
import { ask, askJson, showBlob } from "./requests.js";
import { changed, pictureAddress, variationsAddress, withCode } from "./state.js";

const element = (id) => document.getElementById(id);

export class Wall {
  #store;
  #stage;
  #parts;
  // The state whose `part` is varied, or null for samples.
  #varied = null;
  #page = 0;
  #showing = 0;

  constructor(store, stage, parts, count) {
    this.#store = store;
    this.#stage = stage;
    this.#parts = parts;
    const tile = () => Object.assign(document.createElement("button"), { ariaLabel: "Sample" });
    element("tiles").append(...Array.from({ length: count }, tile));
    element("wall-more").onclick = () => this.#open(this.#varied, this.#page + 1);
    element("wall-samples").onclick = () => this.#open(null, 0);
  }

  vary(part) {
    this.#open({ ...this.#store.state, part }, 0);
    element("wall-title").focus();
  }

  #open(varied, page) {
    this.#varied = varied;
    this.#page = page;
    this.draw();
  }

  async #choices(count) {
    const first = this.#page * count;
    if (!this.#varied) {
      return Array.from({ length: count }, (_, index) => ({
        label: `Sample ${first + index}`,
        changes: Object.assign({}, ...this.#parts.map((part) => withCode(part, first + index))),
      }));
    }
    const query = { ...this.#varied, model: this.#store.state.model, page: this.#page };
    return (await askJson(variationsAddress(query))).map((code, index) => ({
      label: `Variation ${first + index + 1}`,
      changes: withCode(this.#varied.part, code),
    }));
  }

  async draw() {
    const showing = ++this.#showing;
    const tiles = [...element("tiles").children];
    element("wall-title").textContent = this.#varied ? `More like this ${this.#varied.part}` : "Samples";
    element("wall-samples").hidden = !this.#varied && !this.#page;
    element("wall-problem").textContent = "";
    for (const tile of tiles) Object.assign(tile, { disabled: true }).replaceChildren();
    const { state } = this.#store;
    try {
      tiles[0].textContent = "Searching…";
      for (const [index, { label, changes }] of (await this.#choices(tiles.length)).entries()) {
        await this.#stage.idle();
        if (showing !== this.#showing) return;
        const response = await ask(pictureAddress(changed(state, { ...changes, show: "picture" })));
        const image = Object.assign(new Image(), { alt: "" });
        await showBlob(image, await response.blob());
        if (showing !== this.#showing) return;
        const onclick = () => this.#store.commit(changes);
        Object.assign(tiles[index], { ariaLabel: label, title: label, disabled: false, onclick });
        tiles[index].replaceChildren(image);
      }
    } catch (error) {
      if (showing === this.#showing) element("wall-problem").textContent = error.message;
    }
  }
}
