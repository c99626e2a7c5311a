// Calls to the service. A refusal becomes an Error that carries the service's own words.
import { pause } from "./dom.js";
import { status } from "./state.js";

const PATIENCE_MS = 10_000; // any later, and the slide may no longer be the one that was meant

export class OfflineError extends Error {
  name = "OfflineError";
}

// Rides out a short cut of the network. The key makes the service do a repeated request only once.
export async function api(method, path, body, signal, read = json) {
  const [session, deadline] = [status.session, performance.now() + PATIENCE_MS];
  const headers = method === "GET" ? {} : { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const unsure = method === "GET" ? "" : " Once it is back, check whether this was done.";
  for (let repeat = false; ; repeat = true) {
    try {
      if (repeat && unsure && (await once("GET", "status", { signal })).session !== session) {
        throw new Error("The instrument has restarted. Check whether this was done.");
      }
      return await once(method, path, { body, signal, headers, read });
    } catch (error) {
      if (!(error instanceof OfflineError)) throw error;
      if (performance.now() > deadline) throw new OfflineError(error.message + unsure);
      await pause(250);
    }
  }
}

export const get = (path, signal) => api("GET", path, undefined, signal);

// A single try, for what is asked again and again anyway.
export async function once(method, path, { body, signal, headers, read = json } = {}) {
  const asJson = body !== undefined && !(body instanceof FormData);
  let response;
  try {
    response = await fetch(`${location.origin}/api/${path}`, {
      method,
      signal,
      body: asJson ? JSON.stringify(body) : body,
      headers: { ...headers, ...(asJson && { "Content-Type": "application/json" }) },
    });
    if (response.ok) return response.status === 204 ? null : await read(response);
  } catch (error) {
    throw signal?.aborted ? error : new OfflineError("The instrument does not answer. It may be restarting.");
  }
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

const json = (response) => response.json();
