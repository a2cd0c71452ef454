// Pages describe what they want with h, and render changes only what differs,
// so focus, selection and scrolling survive an update. A string is always text.

const SVG = 'http://www.w3.org/2000/svg';
const PROPERTIES = new Set(['value', 'checked']);
const LINK = /^(\/ui\/|#|https?:\/\/)/i;

// h('a.button.primary', {href}, 'text') describes an element. The attributes may be left out.
// Besides HTML's there are key, style (an object), and updated (called with the element).
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const first = children[0];
  const props = first?.constructor === Object ? { ...children.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(' ') || null;
  return new Description(tag, props, flatten(children));
}

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

// What is absent keeps its place as empty text, so that its neighbours keep their elements.
function flatten(children) {
  return children.flat(Infinity).map((child) => {
    if (child instanceof Description) return child;
    return child == null || child === false ? '' : String(child);
  });
}

const described = new WeakMap();

export function render(parent, ...children) {
  patchChildren(parent, flatten(children));
}

function patchChildren(parent, children) {
  const keyed = new Map();
  const unkeyed = [];
  for (const node of parent.childNodes) {
    const key = described.get(node)?.props.key;
    if (key == null) unkeyed.push(node);
    else keyed.set(key, node);
  }
  let next = 0;
  const nodes = children.map((child) => {
    const key = child.props?.key;
    const old = key == null ? unkeyed[next++] : keyed.get(key);
    keyed.delete(key);
    return old && described.get(old)?.tag === child.tag ? old : create(parent, child);
  });

  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let at = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
    patch(node, children[i]);
  });
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode('');
  return tag === 'svg' || parent.namespaceURI === SVG ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function patch(node, wanted) {
  if (!wanted.tag) {
    if (node.data !== wanted) node.data = wanted;
    return;
  }
  const before = described.get(node)?.props ?? {};
  described.set(node, wanted);
  // The options of a select must exist before its value is set.
  patchChildren(node, wanted.children);
  for (const name of Object.keys({ ...before, ...wanted.props })) assign(node, name, wanted.props[name], before[name]);
  wanted.props.updated?.(node);
}

function assign(node, name, value, before) {
  if (PROPERTIES.has(name)) {
    if (node[name] !== (value ?? '')) node[name] = value ?? '';
  } else if (value === before || name === 'key' || name === 'updated') {
    return;
  } else if (name.startsWith('on')) {
    node[name] = value && ((event) => { value(event); redraw(); });
  } else if (name === 'style') {
    for (const key of Object.keys({ ...before, ...value })) node.style.setProperty(key, value?.[key] ?? '');
  } else if (value == null || value === false || (name === 'href' && !LINK.test(value))) {
    node.removeAttribute(name);
  } else {
    node.setAttribute(name, value === true ? '' : value);
  }
}

let draw = () => {};
let due = false;

export function drawWith(callback) {
  draw = callback;
}

// redraw draws the whole app once, however often it is called before the next frame.
export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    draw();
  });
}
