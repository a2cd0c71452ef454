import { drawWith, redraw, render } from './lib/dom.js';
import { current, startRouter } from './lib/router.js';
import { session, startSession } from './lib/session.js';
import { applyTheme, shell } from './parts/shell.js';
import { routes } from './routes.js';

const app = document.getElementById('app');

applyTheme();
await startSession();
startRouter(routes);

let visit = current.visit;
function draw() {
  document.title = `${current.page.title} · ${session.settings.data?.Label.Text || 'Drover'}`;
  render(app, shell());
  // The keyboard starts at the top of a new page, as it does after a page load.
  if (visit !== current.visit) document.getElementById('main').focus({ preventScroll: true });
  visit = current.visit;
}
drawWith(draw);
// A tab that opens in the background gets no frames, but needs its title.
draw();

addEventListener('focus', () => current.live.refresh());

document.addEventListener('visibilitychange', () => {
  for (const live of [current.live, session.live]) {
    if (document.hidden) live.stop();
    else live.resume();
  }
  redraw();
});

document.addEventListener('keydown', (event) => {
  const search = document.querySelector('input[type=search]');
  if (event.key !== '/' || !search || event.target.matches('input, textarea, select')) return;
  event.preventDefault();
  search.focus();
});
