// Controls only change the state, and `draw` shows all of it: no part keeps a state of its own.
import { turnByDragging, zoomByWheelAndKeys } from "./gestures.js";
import { askJson, sleep } from "./requests.js";
import { Stage } from "./stage.js";
import { assetAddress, changed, codesAddress, isOwnMesh, randomSeed, Store, withCode } from "./state.js";
import { drawRun } from "./training.js";
import { Uploads } from "./uploads.js";
import { Wall } from "./wall.js";

const POLL = 2000;
const BLANK = {
  shape_toward: "100",
  shape_blend: "0",
  texture_toward: "100",
  texture_blend: "0",
  zoom: "1",
  show: "picture",
  photo: "",
  up: "+y",
  front: "+z",
  height: "",
};
const element = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);
const describeModel = (version) => askJson(`/api/model?${new URLSearchParams({ model: version })}`);

const asked = new URLSearchParams(location.search).get("model");
let model = await describeModel(asked);
element("model-name").textContent = model.name;
while (!model.start) {
  drawRun(await askJson("/api/run"), null);
  await sleep(POLL);
  model = await describeModel(asked);
}

const store = new Store(changed(BLANK, model.start), draw);
const parts = model.has_texture ? ["shape", "texture"] : ["shape"];
const controls = Object.keys(store.state).map(element).filter(Boolean);
const stage = new Stage();
const wall = new Wall(store, stage, parts, model.wall_size);
const uploads = new Uploads(store, model);
let drawn = {};

function draw(state) {
  for (const control of controls) {
    // Text that is being typed stays, unless its own value has changed.
    const isTyped = control === document.activeElement && state[control.id] === drawn[control.id];
    if (!isTyped) control.value = state[control.id];
  }
  for (const output of all("output")) output.value = state[output.htmlFor] + output.dataset.unit;
  // A mesh of the user's keeps its own triangles and size, and has no code to blend.
  const fixed = "#shape_blend, #shape_toward, #triangles, #height";
  for (const control of all(fixed)) control.disabled = isOwnMesh(state);
  for (const control of all("#up, #front")) control.disabled = !isOwnMesh(state);
  element("undo").disabled = !store.canUndo;
  element("redo").disabled = !store.canRedo;
  element("glb").href = assetAddress(state);
  element("codes").href = codesAddress(state);
  stage.draw(state);
  uploads.draw(state);
  drawn = state;
}

// The changes that follow from a control's new value.
function changesOf({ id, value }) {
  if (parts.includes(id)) return withCode(id, value.trim());
  const other = { up: "front", front: "up" }[id];
  if (other && store.state[other][1] === value[1]) return { [id]: value, [other]: store.state[id] };
  return { [id]: value };
}

for (const control of controls) {
  if (control.type === "range") control.oninput = () => store.preview(changesOf(control));
  control.onchange = () => control.reportValidity() && store.commit(changesOf(control));
  control.onblur = () => (control.value = store.state[control.id]);
}
for (const part of parts) {
  const button = (action) => document.querySelector(`[data-code=${part}] [data-do=${action}]`);
  button("new").onclick = () => store.commit(withCode(part, randomSeed()));
  button("reset").onclick = () => store.commit({ [`${part}_blend`]: 0 });
  button("more").onclick = () => wall.vary(part);
}
element("undo").onclick = () => store.undo();
element("redo").onclick = () => store.redo();
onkeydown = (event) => {
  const isTyping = event.target.matches("input:not([type=range])");
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z" || isTyping) return;
  event.preventDefault();
  store[event.shiftKey ? "redo" : "undo"]();
};
for (const id of ["picture", "viewer"]) turnByDragging(element(id), store);
zoomByWheelAndKeys(element("viewer"), store);

// Draws everything again, with the save of the model that `version` names, or else the latest.
async function useModel(version) {
  model = await describeModel(version);
  element("other-model").hidden = !version || version === model.start.model;
  stage.forget();
  uploads.forget();
  store.commit({ model: model.start.model });
  wall.draw();
}

element("use-latest").onclick = () => useModel("");
for (const part of all("[data-needs-model]")) part.hidden = false;
for (const part of all("[data-needs-texture]")) part.hidden = !model.has_texture;
await useModel(asked);

let isOutOfStep = false;
for (const name of ["server-lost", "model-gone"]) addEventListener(name, () => (isOutOfStep = true));
while (true) {
  try {
    drawRun(await askJson("/api/run"), model.stamp);
    if (isOutOfStep) {
      isOutOfStep = false;
      await useModel(store.state.model);
    }
  } catch (error) {
    element("problem").textContent = error.message;
  }
  await sleep(POLL);
}
