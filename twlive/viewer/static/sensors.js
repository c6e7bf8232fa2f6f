// The choice of sensor: a tab for each endpoint, with how it is doing.
import { recall, remember } from "./address.js";
import { $, element, fill, write } from "./dom.js";
import { LEVELS, headcount, isCurrent } from "./words.js";

export const chosenEndpoint = () => recall("endpoint") ?? "";

export function showSensors({ sensors = [], endpoint: shown }, onChoice) {
  // The tabs are kept and only their words change, so that a press or the focus is never lost.
  fill($("sensors"), sensors.map(({ endpoint }) => endpoint), (endpoints) =>
    endpoints.map((endpoint) => tab(endpoint, onChoice)),
  );
  sensors.forEach(({ endpoint, label, level, people, occupancy }, i) => {
    const button = $("sensors").children[i], [name, summary] = button.children;
    button.dataset.level = level;
    button.disabled = summary.hidden = sensors.length < 2;
    button.setAttribute("aria-pressed", endpoint === shown);
    write(name, label);
    write(summary, !isCurrent(level) ? LEVELS[level].toLowerCase() : people ? headcount(people) : occupancy);
  });
}

function tab(endpoint, onChoice) {
  const button = element("button", "", element("span"), " ", element("small", "dotted"));
  button.title = endpoint;
  button.onclick = () => {
    remember("endpoint", endpoint);
    onChoice();
  };
  return button;
}
