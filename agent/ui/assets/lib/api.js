// Requests to the public API, under the viewer's token.

const TOKEN_KEY = 'drover.token';

export const token = {
  get: () => localStorage.getItem(TOKEN_KEY) ?? '',
  set: (secret) => (secret ? localStorage.setItem(TOKEN_KEY, secret) : localStorage.removeItem(TOKEN_KEY)),
  // watch calls back when another tab signs in or out.
  watch: (changed) => addEventListener('storage', (event) => event.key === TOKEN_KEY && changed()),
};

// status is 0 if the agent did not answer.
export class APIError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// route`job/${id}/plan` keeps each value within one segment of the path.
export function route(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

export async function request(method, path, { query = {}, body, signal, secret = token.get() } = {}) {
  // A browser would resolve these, and so call another route.
  if (/(^|\/)\.\.?(\/|$)/.test(path)) throw new APIError(400, 'A browser cannot ask for something named "." or "..". Use the nomad command.');
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  let response;
  try {
    response = await fetch(`/v1/${path}?${search}`, {
      method, signal, cache: 'no-store', headers: secret ? { 'X-Nomad-Token': secret } : {}, body: body && JSON.stringify(body),
    });
  } catch {
    throw new APIError(0, method === 'GET' ? 'The agent does not answer.' : 'The agent did not answer. The change may or may not have been made.');
  }
  if (!response.ok) throw new APIError(response.status, (await response.text()).trim() || response.statusText);
  return response;
}

async function call(method, path, options) {
  const text = await (await request(method, path, options)).text();
  return text ? JSON.parse(text) : null;
}

export const get = (path, query) => call('GET', path, { query });
export const put = (path, body, query) => call('PUT', path, { body, query });
export const remove = (path, query) => call('DELETE', path, { query });

// unlessMissing turns a 404 into null.
export function unlessMissing(answer) {
  return answer.catch((error) => (error.status === 404 ? null : Promise.reject(error)));
}
