import { html } from './dom.ts';
import { problem } from './parts/states.ts';
import { addressOf, placeOf, type View } from './place.ts';
import { brokersView } from './views/brokers.ts';
import { connectorsView } from './views/connectors.ts';
import { deadLettersView } from './views/dead-letters.ts';
import { groupsView } from './views/groups.ts';
import { pipelineView } from './views/pipeline.ts';
import { schemasView } from './views/schemas.ts';
import { sqlView } from './views/sql.ts';
import { topicsView } from './views/topics.ts';

const THEME_KEY = 'millrace.theme';

const SECTIONS: readonly (readonly [section: string, title: string, view: View])[] = [
  ['pipeline', 'Pipeline', pipelineView],
  ['topics', 'Topics', topicsView],
  ['groups', 'Groups', groupsView],
  ['brokers', 'Brokers', brokersView],
  ['connectors', 'Connectors', connectorsView],
  ['dead-letters', 'Dead letters', deadLettersView],
  ['schemas', 'Schemas', schemasView],
  ['sql', 'SQL', sqlView],
];

const main = html('main', { tabindex: -1, class: 'stack' });
const links = SECTIONS.map(([section, title]) => html('a', { href: addressOf(section) }, title));
const themeButton = html('button', { type: 'button', class: 'quiet', onclick: switchTheme });
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
let leaving = new AbortController();

function applyTheme(): void {
  const theme = localStorage.getItem(THEME_KEY) ?? (systemIsDark.matches ? 'dark' : 'light');
  document.documentElement.dataset.theme = theme;
  themeButton.textContent = theme === 'dark' ? 'Light theme' : 'Dark theme';
}

function switchTheme(): void {
  localStorage.setItem(THEME_KEY, document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark');
  applyTheme();
}

function open(): void {
  leaving.abort();
  leaving = new AbortController();
  const place = placeOf(location.hash, leaving.signal);
  const index = SECTIONS.findIndex(([section]) => section === place.section);
  const [, title = 'Not found', view] = SECTIONS[index] ?? [];
  for (const link of links) link.ariaCurrent = link === links[index] ? 'page' : null;
  document.title = [place.name, title, 'Millrace'].filter(Boolean).join(' · ');
  main.replaceChildren(
    html('div', { class: 'stack' }, view?.(place) ?? problem('Not found', 'The console has no such page.')),
  );
}

document.body.append(
  html('button', { type: 'button', class: 'skip', onclick: () => main.focus() }, 'Skip to content'),
  html(
    'header',
    { class: 'bar' },
    html('span', { class: 'brand' }, html('img', { src: '/console/files/assets/icon.svg', alt: '' }), 'Millrace'),
    html('nav', { 'aria-label': 'Sections' }, links),
    themeButton,
  ),
  main,
);
systemIsDark.addEventListener('change', applyTheme);
addEventListener('hashchange', () => {
  open();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
applyTheme();
open();
