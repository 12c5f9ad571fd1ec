// The user's own photo and mesh.
import { moved } from "./gestures.js";
import { askJson, Follower, sleep } from "./requests.js";
import { withCode } from "./state.js";

const POLL = 250;
const element = (id) => document.getElementById(id);

// Runs a handler, and shows what goes wrong beside its controls.
const reporting = (id, handler) => async (event) => {
  element(id).textContent = "";
  try {
    await handler(event);
  } catch (error) {
    element(id).textContent = error.message;
  }
};

// The chosen file. The input is cleared, so that the same file can be chosen again.
function take({ target }) {
  const [file] = target.files;
  target.value = "";
  return file;
}

export class Uploads {
  #store;
  #model;
  #photoFile = null;
  #isFitting = false;

  #shown = new Follower(
    async (key) => {
      element("upload").hidden = true;
      if (!key) return;
      const { name } = await askJson(this.#address(key));
      element("photo-name").textContent = name;
      for (const part of ["photo", "mask"]) {
        element(`${part}-image`).src = `/api/uploads/${encodeURIComponent(key)}/${part}.png`;
      }
      element("upload").hidden = false;
    },
    (error) => (element("photo-problem").textContent = error.message),
  );

  constructor(store, model) {
    this.#store = store;
    this.#model = model;
    element("photo-file").onchange = reporting("photo-problem", async (event) => {
      this.#photoFile = take(event);
      element("mask-file").disabled = false;
      await this.#addPhoto({ photo: this.#photoFile });
    });
    element("mask-file").onchange = reporting("photo-problem", (event) =>
      this.#addPhoto({ photo: this.#photoFile, mask: take(event) }),
    );
    element("mesh-file").onchange = reporting("mesh-problem", async (event) =>
      store.commit(withCode("shape", await this.#send("meshes", { mesh: take(event) }))),
    );
    element("transfer").onclick = () => store.commit(withCode("texture", store.state.photo));
    element("recover").onclick = reporting("photo-problem", () => this.#recover());
  }

  #address(key, action = "") {
    const query = new URLSearchParams({ model: this.#store.state.model });
    return `/api/uploads/${encodeURIComponent(key)}${action}?${query}`;
  }

  async #send(path, files) {
    const body = new FormData();
    for (const [name, file] of Object.entries(files)) body.append(name, file);
    const query = new URLSearchParams({ model: this.#store.state.model });
    return (await askJson(`/api/${path}?${query}`, { method: "POST", body })).key;
  }

  async #addPhoto(files) {
    this.#progress("Finding the object…");
    try {
      this.#store.commit({ photo: await this.#send("photos", files) });
    } finally {
      element("fit").hidden = true;
    }
  }

  #progress(text, share) {
    element("fit").hidden = false;
    element("fit-text").textContent = text;
    if (share === undefined) element("fit-progress").removeAttribute("value");
    else element("fit-progress").value = share;
  }

  async #recover() {
    const { photo } = this.#store.state;
    this.#isFitting = true;
    this.draw(this.#store.state);
    this.#progress("Starting…");
    const fit = askJson(this.#address(photo, "/fit"), { method: "POST" });
    try {
      while (!(await Promise.race([fit, sleep(POLL)]))) {
        const { phase } = await askJson(this.#address(photo));
        const { phases } = this.#model;
        const done = phases.indexOf(phase) + 1;
        if (done) this.#progress(`Step ${done} of ${phases.length}: ${phase}…`, done / (phases.length + 1));
      }
    } finally {
      this.#isFitting = false;
      element("fit").hidden = true;
      this.draw(this.#store.state);
    }
    const { view, is_doubtful: isDoubtful } = await fit;
    const seen = moved({ azimuth: 0, elevation: 0, zoom: 1 }, ...view, 1);
    const texture = this.#model.has_texture ? withCode("texture", photo) : {};
    this.#store.commit({ ...withCode("shape", photo), ...texture, ...seen });
    if (isDoubtful) {
      throw new Error("The model knows no shape like this. Is it another kind of object, or is the mask wrong?");
    }
  }

  draw({ photo }) {
    element("transfer").disabled = !photo;
    element("recover").disabled = !photo || this.#isFitting;
    this.#shown.follow(photo);
  }

  forget() {
    this.#shown.forget();
  }
}
