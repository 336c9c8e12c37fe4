// Elements are made only here, and a string always becomes a text node or an attribute's value.

export type Child = Node | string | false | null | undefined | readonly Child[];

const EVENTS = [
  'click',
  'input',
  'change',
  'submit',
  'keydown',
  'scroll',
  'blur',
  'pointerdown',
  'pointermove',
  'pointerleave',
] as const;

type Handlers = {
  readonly [Name in (typeof EVENTS)[number] as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => void;
};

export type Attributes = Handlers & Readonly<Record<string, unknown>>;

function nodesOf(child: Child): Node[] {
  if (child === false || child === null || child === undefined) return [];
  if (typeof child === 'string') return [document.createTextNode(child)];
  return child instanceof Node ? [child] : child.flatMap(nodesOf);
}

function fill<Made extends Element>(element: Made, attributes: Attributes, children: Child): Made {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Reflect.set(element, name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag: keyof SVGElementTagNameMap, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

function keyOf(node: Node): string | null {
  return node instanceof Element ? node.getAttribute('data-key') : null;
}

function update(old: Element, fresh: Element): void {
  // Whether a <details> is open is the reader's choice.
  for (const name of old.getAttributeNames())
    if (name !== 'open' && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const event of EVENTS) Reflect.set(old, `on${event}`, Reflect.get(fresh, `on${event}`));
  show(old, [...fresh.childNodes]);
}

/**
 * Makes the parent hold the content. Nodes that are there are changed in place, so that focus, selection and
 * scrolling survive a refresh. One with a `data-key` is only ever changed into one with the same key.
 */
export function show(parent: Element, ...content: Child[]): void {
  const wanted = nodesOf(content);
  const keyed = new Map([...parent.children].map((child) => [keyOf(child), child]));
  const plain = [...parent.childNodes].filter((child) => keyOf(child) === null);
  const nodes = wanted.map((fresh) => {
    const key = keyOf(fresh);
    const old = key === null ? plain.shift() : keyed.get(key);
    keyed.delete(key);
    if (old?.nodeName !== fresh.nodeName) return fresh;
    if (old instanceof Element && fresh instanceof Element) update(old, fresh);
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  });
  const kept = new Set(nodes);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  let place: Node | null = parent.firstChild;
  for (const node of nodes) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}
