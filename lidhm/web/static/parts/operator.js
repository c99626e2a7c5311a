// Who is at this screen. The service remembers it for the instrument's own, whose browser keeps nothing.
import { api } from "./api.js";
import { attempt } from "./dialogs.js";
import { ownScreen, status } from "./state.js";

let [chosen, saving] = [null, Promise.resolve()];

export const operator = () => chosen ?? (ownScreen() ? status.operator : localStorage.operator) ?? "";

export function setOperator(name) {
  chosen = localStorage.operator = name;
  if (ownScreen()) saving = saving.then(() => attempt(() => api("PUT", "operator", { name })));
}
