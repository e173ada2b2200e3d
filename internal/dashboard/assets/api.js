// The token lasts as long as the tab, and is never in a URL or a cookie.
export const session = {
  get token() {
    return sessionStorage.getItem("token");
  },
  set token(value) {
    if (value) sessionStorage.setItem("token", value);
    else sessionStorage.removeItem("token");
  },
};

export class Refusal extends Error {
  constructor({ error, code }) {
    super(error);
    this.code = code;
  }
}

export function query(params = {}) {
  const text = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

async function send(method, path, params, body) {
  // A header takes bytes, so the token goes as its UTF-8.
  const token = session.token && String.fromCharCode(...new TextEncoder().encode(session.token));
  const response = await fetch(`v1/jobs${path}${query(params)}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Refusal({ code: "offline", error: "afresh does not answer. Is it still running?" });
  });
  if (response.ok) return response;
  throw new Refusal(await response.json().catch(() => ({ code: "offline", error: `The server answered HTTP ${response.status}.` })));
}

const json = async (...request) => (await send(...request)).json();
const of = (job, rest = "") => `/${encodeURIComponent(job)}${rest}`;

// Keys go in the query, since a browser would take "." and ".." out of a path.
export const api = {
  jobs: async (params) => (await json("GET", "", params)).jobs,
  job: (job, params) => json("GET", of(job), params),
  tasks: (job, params) => json("GET", of(job, "/tasks"), params),
  errors: (job, params) => json("GET", of(job, "/errors"), params),
  task: (job, key) => json("GET", of(job, "/tasks/-"), { key }),
  cancel: (job, key) => json("DELETE", of(job, "/tasks/-"), { key }),
  resolve: (job, key, outcome) => json("POST", of(job, "/tasks/-/resolve"), { key }, { outcome }),
  brake: (job, verb) => json("POST", of(job, `/${verb}`)),

  // act replays, drops or retries, and returns the count.
  async act(job, action, selection, onProgress) {
    const response = await send("POST", of(job, `/${action}`), { progress: true }, selection);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const progress of lines.map((line) => JSON.parse(line))) {
        onProgress?.(progress.count);
        if (progress.error) throw new Refusal(progress);
        if (progress.done) return progress.count;
      }
    }
    throw new Refusal({ code: "offline", error: "The connection ended early. Some tasks may be left." });
  },
};
