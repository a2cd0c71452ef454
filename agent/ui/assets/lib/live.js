// Keeps a page's data current. A browser has six connections to an agent for all
// its tabs. So the page that has the focus holds two at most, another visible one
// holds only a log's, and a hidden one asks for nothing.

import { APIError, request } from './api.js';
import { redraw } from './dom.js';

const HELD_AT_MOST = 2;
const WAIT_SECONDS = 60;
const ANSWER_MS = 15_000;
const POLL_MS = 3000;
const RETRY_MS = 2000;
// A busy cluster changes faster than anyone reads.
const REST_MS = 250;

// ACCESS_LOST is sent to the window when something that could be read no longer can.
export const ACCESS_LOST = 'accesslost';

let focus = new AbortController();
addEventListener('blur', () => {
  focus.abort();
  focus = new AbortController();
});

// A source is {data, error}. Data stays after an error, unless the error says that it is gone or forbidden.
export class Live {
  #loops = [];
  #held = 0;
  #running = new AbortController();
  #changed = new EventTarget();

  // watch follows a route with blocking queries, or polls it if the page holds enough connections.
  watch(path, query) {
    if (this.#held >= HELD_AT_MOST) return this.poll(path, query);
    this.#held++;
    return this.#source(async (source, signal) => {
      for (let index = 0; !signal.aborted; ) {
        const before = index;
        index = before && document.hasFocus()
          ? await read(source, path, { ...query, index, wait: `${WAIT_SECONDS}s` }, AbortSignal.any([signal, focus.signal]), ANSWER_MS + WAIT_SECONDS * 1100)
          : await read(source, path, query, signal, ANSWER_MS);
        if (before && index > before) this.refresh();
        await pause(REST_MS + 4 * source.cost, signal);
        if (!index || !document.hasFocus()) await pause(RETRY_MS, signal, this.#changed);
      }
    });
  }

  // poll reads a route now and then, and whenever something watched changes. The options
  // are every (ms), when (whether to read at all) and each (called with every answer).
  poll(path, query, { every = POLL_MS, when = () => true, each } = {}) {
    return this.#source(async (source, signal) => {
      while (!signal.aborted) {
        const wanted = when();
        const change = pause(wanted ? every : REST_MS, signal, this.#changed);
        if (wanted) {
          await read(source, path, query, signal, ANSWER_MS);
          if (source.data && !source.error && !signal.aborted) each?.(source.data);
        }
        await Promise.all([change, pause(REST_MS, signal)]);
      }
    });
  }

  // once runs load until it succeeds.
  once(load) {
    return this.#source(async (source, signal) => {
      while (source.data === undefined && !signal.aborted) {
        try {
          Object.assign(source, { data: await load(), error: null });
        } catch (error) {
          source.error = error;
        }
        redraw();
        if (source.error) await pause(POLL_MS, signal);
      }
    });
  }

  // stream passes on a route's text as it comes. After a break, it calls restart and reads from the beginning.
  stream(path, query, restart, each) {
    this.#held++;
    return this.#source(async (source, signal) => {
      while (!signal.aborted && !source.ended) {
        try {
          const response = await request('GET', path, { query, signal });
          Object.assign(source, { data: true, error: null });
          restart();
          redraw();
          const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
          for (let part = await reader.read(); !part.done; part = await reader.read()) {
            each(part.value);
            redraw();
          }
          source.ended = true;
        } catch (error) {
          if (!signal.aborted) fail(source, error);
        }
        redraw();
        await pause(RETRY_MS, signal);
      }
    });
  }

  refresh() {
    this.#changed.dispatchEvent(new Event('change'));
  }

  stop() {
    this.#running.abort();
  }

  resume() {
    this.stop();
    this.#running = new AbortController();
    for (const loop of this.#loops) loop();
  }

  #source(follow) {
    const source = { data: undefined, error: null, cost: 0 };
    const loop = () => follow(source, this.#running.signal);
    this.#loops.push(loop);
    loop();
    return source;
  }
}

// read returns the index of the answer, if it has one.
async function read(source, path, query, signal, patience) {
  try {
    const response = await request('GET', path, { query, signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]) });
    const began = performance.now();
    source.data = await response.json();
    source.error = null;
    source.cost = Math.min(performance.now() - began, 1000);
    return Number(response.headers.get('X-Nomad-Index'));
  } catch (error) {
    if (!signal.aborted) fail(source, error);
    return 0;
  } finally {
    redraw();
  }
}

function fail(source, error) {
  source.error = error instanceof APIError ? error : new APIError(0, 'The answer was cut short.');
  if (error.status === 403 && source.data !== undefined) dispatchEvent(new Event(ACCESS_LOST));
  if (error.status === 403 || error.status === 404) source.data = undefined;
}

function pause(ms, signal, changed) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      changed?.removeEventListener('change', end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    signal.addEventListener('abort', end);
    changed?.addEventListener('change', end);
  });
}
