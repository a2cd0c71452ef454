import { get, request, route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes } from '../lib/format.js';
import { to } from '../lib/links.js';
import { allocFrame } from '../parts/alloc-frame.js';
import { button, card, link, mono, when } from '../parts/basics.js';
import { act } from '../parts/dialog.js';
import { blank, loaded, notice } from '../parts/feedback.js';
import { table } from '../parts/table.js';

const SHOWN_BYTES = 512 * 1024;
// A download passes through the browser's memory, since a link cannot carry the token.
const DOWNLOAD_BYTES = 256 * 2 ** 20;

export function allocFilesPage(live, id, within = '') {
  const path = `/${within}`;
  const stat = live.once(() => get(route`client/fs/stat/${id}`, { path }));
  const listing = live.poll(route`client/fs/ls/${id}`, { path }, { when: () => stat.data?.IsDir });
  let content;

  const show = (file) => {
    if (file.IsDir) return loaded(listing, 'this directory', (files) => fileTable(id, path, files ?? []));
    content ??= live.once(async () => (await request('GET', route`client/fs/readat/${id}`, { query: { path, limit: SHOWN_BYTES } })).text());
    return loaded(content, 'this file', (text) => fileView(file, text));
  };
  const steps = within.split('/').filter(Boolean);
  const trail = h('span.path', link(to.file(id, ''), 'allocation'), steps.map((step, i) => [' / ', link(to.file(id, steps.slice(0, i + 1).join('/')), step)]));
  return allocFrame(live, id).page('Files', () => card(trail, loaded(stat, 'this path', show),
    stat.data?.IsDir === false && stat.data.Size <= DOWNLOAD_BYTES && button('Download', () => act(() => download(id, path, stat.data.Name), 'Downloaded.'), 'small')));
}

function fileTable(id, path, files) {
  return table({
    name: 'files', rows: files.toSorted((a, b) => b.IsDir - a.IsDir), key: (file) => file.Name, empty: 'This directory is empty',
    columns: [
      { title: 'Name', sort: (file) => file.Name, cell: (file) => link(to.file(id, `${path}/${file.Name}`), file.Name, file.IsDir && '/') },
      { title: 'Size', sort: (file) => file.Size, cell: (file) => !file.IsDir && bytes(file.Size) },
      { title: 'Mode', class: 'wide', cell: (file) => mono(file.FileMode) },
      { title: 'Changed', sort: (file) => file.ModTime, cell: (file) => when(file.ModTime) },
    ],
  });
}

function fileView(file, text) {
  if (text === '') return blank('This file is empty');
  if (text.includes('\0')) return blank('This is not a text file', `It has ${bytes(file.Size)}.`);
  return [
    file.Size > SHOWN_BYTES && notice('busy', `These are the first ${bytes(SHOWN_BYTES)} of ${bytes(file.Size)}. "nomad alloc fs" prints all of it.`),
    h('pre.log', { tabindex: 0 }, text),
  ];
}

async function download(id, path, name) {
  const response = await request('GET', route`client/fs/cat/${id}`, { query: { path } });
  const href = URL.createObjectURL(new Blob([await response.blob()], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
