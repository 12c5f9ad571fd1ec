// The model's picture and the mesh. Each is marked busy until it shows the state.
import { ask, Follower, showBlob, sleep } from "./requests.js";
import { assetAddress, pictureAddress } from "./state.js";
import { Viewer } from "./viewer.js";

const SHARP_SIZE = 384;
// Slow work starts only once the controls have rested this long.
const REST = 200;

export class Stage {
  #image = document.getElementById("picture");
  #canvas = document.getElementById("viewer");
  #meshText = document.getElementById("mesh-text");
  #problem = document.getElementById("problem");
  #viewer = new Viewer(this.#canvas);
  #addresses = {};
  #sharpShown = null;

  #quick = new Follower(
    async (address, holds) => {
      await this.#show(await ask(address));
      this.#sharpShown = null;
      if (!holds()) return;
      this.#image.ariaBusy = false;
      this.#sharp.forget();
      this.#sharp.follow(address);
    },
    (error) => {
      this.#image.ariaBusy = false;
      this.#image.classList.add("outdated");
      this.#problem.textContent = error.message;
    },
  );

  #sharp = new Follower(
    async (address) => {
      const holds = () => address === this.#addresses.picture && address !== this.#sharpShown;
      await sleep(REST);
      if (!holds()) return;
      const response = await ask(`${address}&size=${SHARP_SIZE}`);
      const blob = await response.blob();
      await this.#quick.idle;
      if (!holds()) return;
      this.#sharpShown = address;
      await showBlob(this.#image, blob);
    },
    () => {}, // The quick picture stays.
  );

  #mesh = new Follower(
    async (address, holds) => {
      await sleep(REST);
      await this.idle();
      if (!holds()) return;
      const response = await ask(address);
      const glb = await response.arrayBuffer();
      if (!holds()) return;
      const triangles = await this.#viewer.load(glb, JSON.parse(response.headers.get("Upright")));
      if (!holds()) return;
      const megabytes = (glb.byteLength / 1e6).toFixed(1);
      this.#meshText.textContent = `The GLB: ${triangles.toLocaleString("en")} triangles, ${megabytes} MB`;
      this.#canvas.ariaBusy = false;
    },
    (error) => (this.#meshText.textContent = `No mesh. ${error.message}`),
  );

  async #show(response) {
    await showBlob(this.#image, await response.blob());
    document.getElementById("guess").hidden = response.headers.get("Trained-View") === "1";
    this.#image.classList.remove("outdated");
    this.#problem.textContent = "";
  }

  draw(state) {
    const [picture, asset] = [pictureAddress(state), assetAddress(state)];
    this.#viewer.look(state);
    if (picture !== this.#addresses.picture) {
      this.#image.ariaBusy = true;
      this.#quick.forget();
      this.#quick.follow(picture);
    }
    if (asset !== this.#addresses.asset) {
      this.#canvas.ariaBusy = true;
      this.#meshText.textContent = "Building the mesh…";
      this.#mesh.follow(asset);
    }
    this.#addresses = { picture, asset };
  }

  // Makes the next `draw` ask for everything again.
  forget() {
    this.#addresses = {};
    this.#mesh.forget();
  }

  async idle() {
    await this.#quick.idle;
    await this.#sharp.idle;
  }
}
