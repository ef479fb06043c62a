// Builds the page from plain objects. Text only ever becomes a text node, so nothing can become markup.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "text", "title"]);
const LIVE_PROPERTIES = new Set(["value", "checked", "selected"]);

/** @type {WeakMap<Node, VNode>} */
const drawnAs = new WeakMap();

/**
 * @param {string} selector A tag and its classes, such as `div.card.wide`.
 * @param {Record<string, Json> | null} [props]
 * @param {...Child} children
 * @returns {VNode}
 */
export function h(selector, props, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || undefined }, children: flatten(children) };
}

/**
 * @param {Child} child
 * @returns {(VNode | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child === false || child === null || child === undefined || child === "") return [];
  return [typeof child === "object" ? child : String(child)];
}

/**
 * Changes what is in `parent` as little as it can, so that focus, selection and typed text stay.
 * @param {Element} parent
 * @param {Child} children
 */
export function draw(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].toReversed()) {
    const kind = kindOf(drawnAs.get(node) ?? "");
    spare.set(kind, spare.get(kind) ?? []).get(kind)?.push(node);
  }
  const nodes = flatten(children).map((child) => update(spare.get(kindOf(child))?.pop(), child));
  [...spare.values()].flat().forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {VNode | string} child */
function kindOf(child) {
  return typeof child === "string" ? "" : `${child.tag} ${child.props.key ?? child.props.class?.split(" ")[0]}`;
}

/**
 * @param {ChildNode | undefined} node
 * @param {VNode | string} child
 * @returns {ChildNode}
 */
function update(node, child) {
  if (typeof child === "string") {
    if (node && node.nodeValue !== child) node.nodeValue = child;
    return node ?? document.createTextNode(child);
  }
  const old = node && drawnAs.get(node);
  if (node && old === child) return node;
  const space = SVG_TAGS.has(child.tag) ? "2000/svg" : "1999/xhtml";
  const element = /** @type {HTMLElement} */ (node ?? document.createElementNS(`http://www.w3.org/${space}`, child.tag));
  drawnAs.set(element, child);
  draw(element, child.children);
  for (const name of Object.keys({ ...old?.props, ...child.props })) {
    if (name !== "key" && old?.props[name] !== child.props[name]) setProperty(element, name, child.props[name]);
  }
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {Json} value
 */
function setProperty(element, name, value) {
  if (name.startsWith("on") || LIVE_PROPERTIES.has(name)) Object.assign(element, { [name]: value ?? (name === "value" ? "" : null) });
  else if (name === "style") element.style.cssText = value ?? "";
  else if (value === undefined || value === null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

let paint = () => {};
let isDue = false;

/** @param {() => void} painter */
export function paintWith(painter) {
  paint = painter;
}

/** Draws the page again, once a frame at most. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  const now = () => {
    isDue = false;
    paint();
  };
  // A hidden tab has no frames, and its title still counts the asks.
  if (document.hidden) setTimeout(now, 0);
  else requestAnimationFrame(now);
}
