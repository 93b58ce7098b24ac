// Requests to the daemon.

import { query } from "./routes.js";

const READ_PATIENCE = 10_000; // milliseconds
const ACTION_PATIENCE = 60_000;

/** The daemon's own answer. Any other error means that it could not be reached. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function ask(path, patience, options = {}) {
  const response = await fetch(`api/${path}`, { ...options, signal: AbortSignal.timeout(patience) });
  const content = await response.json();
  if (!response.ok) throw new Refusal(content.error, response.status);
  return content;
}

export const read = (path, fields = {}) => ask(`${path}?${query(fields)}`, READ_PATIENCE);

export function send(order, token) {
  // A header holds bytes, so the token goes as its UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  const headers = { Authorization: `Bearer ${bytes}`, "Content-Type": "application/json" };
  return ask("actions", ACTION_PATIENCE, { method: "POST", headers, body: JSON.stringify(order) });
}
