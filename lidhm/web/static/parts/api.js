// Calls to the service. A refusal becomes an Error that carries the service's own words.

export class OfflineError extends Error {}

export async function api(method, path, body, signal) {
  const json = body !== undefined && !(body instanceof FormData);
  let response;
  try {
    response = await fetch(`${location.origin}/api/${path}`, {
      method,
      signal,
      body: json ? JSON.stringify(body) : body,
      headers: json ? { "Content-Type": "application/json" } : {},
    });
  } catch (error) {
    throw signal?.aborted ? error : new OfflineError("The instrument does not answer. It may be restarting.");
  }
  if (response.status === 204) return null;
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

export const get = (path, signal) => api("GET", path, undefined, signal);
