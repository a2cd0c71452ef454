// Numbers, sizes and times in words.

export const shortID = (id) => (id ?? '').slice(0, 8);
export const number = (n) => n.toLocaleString('en-US', { maximumFractionDigits: n < 100 ? 1 : 0 });
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const hostPort = (host, port) => `${host.includes(':') ? `[${host}]` : host}:${port}`;
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
export const entries = (object) => Object.entries(object ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return `${number(value)} ${units[unit]}`;
}

export const bytes = (n) => scaled(n, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
export const mebibytes = (n) => bytes(n * 2 ** 20);
export const megahertz = (n) => scaled(n, 1000, ['MHz', 'GHz', 'THz']);

// toDate takes the API's two forms of time: nanoseconds, and RFC 3339. A zero time is null.
export function toDate(time) {
  const date = new Date(typeof time === 'number' ? time / 1e6 : time ?? 0);
  return date > 0 ? date : null;
}

const SPANS = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']];

export function relative(date) {
  const seconds = Math.abs(Date.now() - date) / 1000;
  if (seconds < 5) return 'just now';
  const [size, unit] = SPANS.find(([span]) => seconds >= span);
  const span = `${Math.floor(seconds / size)} ${unit}`;
  return date > Date.now() ? `in ${span}` : `${span} ago`;
}

// parseDuration reads "1h30m" as nanoseconds.
export function parseDuration(text) {
  const parts = text.trim().match(/^(?:(\d+)h)?\s*(?:(\d+)m)?\s*(?:(\d+)s)?$/) ?? [];
  const [hours = 0, minutes = 0, seconds = 0] = parts.slice(1).map((part) => Number(part ?? 0));
  const total = hours * 3600 + minutes * 60 + seconds;
  if (!total) throw new Error(`"${text}" is not a duration such as 90s, 10m or 1h30m.`);
  return total * 1e9;
}
