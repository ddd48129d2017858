// Calls to the gateway. Paths are relative, so the page works under a route prefix.

const KEY_ITEM = "veroic-key";

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The reply's JSON. Throws a `Refusal` where the server answers with an error. */
async function call(path, signal, body) {
  const key = sessionStorage.getItem(KEY_ITEM);
  const response = await fetch(path, {
    signal,
    cache: "no-store",
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: {
      ...(key && { authorization: `Bearer ${key}` }),
      ...(body && { "content-type": "application/json" }),
    },
  });
  if (response.ok) return response.json();
  const reply = await response.json().catch(() => null); // A proxy's errors are not JSON.
  throw new Refusal(response.status, reply?.error?.message ?? `HTTP status ${response.status}`);
}

const explain = (error) =>
  `${error instanceof Refusal ? sentence(error.message) : "Veroic does not answer"}.`;
