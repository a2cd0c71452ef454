import { route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { to } from '../lib/links.js';
import { go, param } from '../lib/router.js';
import { allocFrame, tasksOf } from '../parts/alloc-frame.js';
import { card, note } from '../parts/basics.js';
import { blank, loaded } from '../parts/feedback.js';
import { checkbox } from '../parts/forms.js';

const TAIL_BYTES = 64 * 1024;
const KEPT_CHARACTERS = 512 * 1024;
const CHUNK_CHARACTERS = 8 * 1024;
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

// Text is kept in chunks of whole lines, so that new output leaves the old, and any selection in it, alone.
class Tail {
  chunks = [];
  #next = 0;

  add(text) {
    if (this.chunks.length === 0) this.chunks.push({ key: this.#next++, text: '' });
    const last = this.chunks.at(-1);
    last.text = (last.text + text).replace(TERMINAL_CODES, '').slice(-KEPT_CHARACTERS);
    const end = last.text.lastIndexOf('\n') + 1;
    if (end > CHUNK_CHARACTERS) {
      this.chunks.push({ key: this.#next++, text: last.text.slice(end) });
      last.text = last.text.slice(0, end);
    }
    let kept = 0;
    const oldest = this.chunks.findLastIndex((chunk) => (kept += chunk.text.length) > KEPT_CHARACTERS);
    if (oldest > 0) this.chunks.splice(0, oldest);
  }
}

export function allocLogsPage(live, id, taskInPath) {
  const type = param('type') === 'stderr' ? 'stderr' : 'stdout';
  const values = { follow: true };
  let tail = new Tail();
  let stream;

  const output = () => {
    if (!tail.chunks.some((chunk) => chunk.text)) return blank(`Nothing on ${type}${stream.ended ? '' : ' yet'}`);
    const atEnd = (element) => element.scrollHeight - element.scrollTop - element.clientHeight < 8;
    return h('pre.log', {
      tabindex: 0, 'aria-label': type,
      updated: (element) => { if (values.follow) element.scrollTop = element.scrollHeight; },
      onscroll: (event) => { values.follow = atEnd(event.target); },
    }, tail.chunks.map((chunk) => h('div', { key: chunk.key }, chunk.text)));
  };

  return allocFrame(live, id).page('Logs', (alloc) => {
    const tasks = tasksOf(alloc);
    const task = taskInPath || param('task') || (tasks.find((candidate) => !candidate.Lifecycle) ?? tasks[0]).Name;
    const started = Boolean(alloc.TaskStates?.[task]?.StartedAt);
    if (started) {
      const query = { task, type, follow: true, plain: true, origin: 'end', offset: TAIL_BYTES };
      stream ??= live.stream(route`client/fs/logs/${id}`, query, () => { tail = new Tail(); }, (text) => tail.add(text));
    }
    return card(null, [
      h('div.toolbar',
        h('select', { 'aria-label': 'Task', value: task, onchange: (event) => go(to.logs(id, event.target.value, type)) },
          tasks.map(({ Name }) => h('option', { value: Name }, Name))),
        h('div.segments', ['stdout', 'stderr'].map((name) => h('a', { href: to.logs(id, task, name), 'aria-current': name === type && 'page' }, name))),
        checkbox(values, 'follow', 'Scroll with the output'),
        note([stream?.ended && 'The log has ended. ', 'Older output is under ', h('a', { href: to.file(id, 'alloc/logs') }, 'Files'), '.'])),
      stream ? loaded(stream, 'this log', output) : blank('No log', 'The task has not started. Its events may say why.'),
    ]);
  });
}
