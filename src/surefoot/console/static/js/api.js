// Calls the console's server, with the token.

const KEY = "surefoot-token";

export class Refused extends Error {
  constructor(status, why) {
    super(why);
    this.status = status; // 0 if the server could not be reached.
  }
}

// Storage is kept apart by port, and lets a link open in a new tab. The token dies with its console.
export const keepToken = (token) => localStorage.setItem(KEY, encodeURIComponent(token));

async function call(path, options) {
  const headers = {
    authorization: `Bearer ${localStorage.getItem(KEY)}`,
    "content-type": "application/json",
  };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Refused(0, "the console is not answering; check that it is still running");
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({ error: "the console failed; its terminal says why" }));
  throw new Refused(response.status, body.error);
}

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export const get = (path, values = {}) => call(`${path}?${query(values)}`);

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });
