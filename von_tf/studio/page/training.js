// The progress and the latest samples of a run that is still training.
const SILENT_SECONDS = 180;
const element = (id) => document.getElementById(id);

function describe({ stage, step, share, training, silent_seconds: silent }) {
  if (share === undefined) return "Waiting for the first step.";
  const done = `${Math.floor(100 * share)}% done`;
  if (!training) return share < 1 ? `Stopped at step ${step}, ${done}.` : `Finished after ${step} steps.`;
  const where = stage ? `Stage “${stage}”, step ${step}, ${done}.` : "Starting.";
  return silent > SILENT_SECONDS ? `${where} No news for ${Math.round(silent / 60)} minutes.` : where;
}

// `stamp` names the save that the page uses, if there is one yet.
export function drawRun(run, stamp) {
  const isBehind = Boolean(run && stamp && run.stamp !== stamp);
  element("run").hidden = !run || !(run.training || run.share < 1 || isBehind || !stamp);
  if (element("run").hidden) return;
  element("run-text").textContent = describe(run);
  element("run-progress").value = run.share ?? 0;
  element("use-latest").hidden = !isBehind;
  element("run-samples").hidden = !run.samples;
  const address = `/api/samples.png?${encodeURIComponent(run.samples)}`;
  if (run.samples && element("run-samples").getAttribute("src") !== address) {
    element("run-samples").src = address;
  }
}
