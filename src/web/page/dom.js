// Describes elements as data, and brings the document into line with that in place, so that an
// update keeps the focus, the selection and the scroll. Strings only ever become text nodes.

/** @type {WeakMap<Element, Tag>} */
const drawnAs = new WeakMap();

/**
 * @param {Content} content
 * @returns {(Tag | string)[]}
 */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  return content ? [content] : [];
}

/**
 * Props are attributes, except: `on...` are handlers; `style` is an object; an element with another
 * `key` is made anew; and `draw` is given the element, whose children are then its own business.
 *
 * @param {string} selector Such as "div.card.wide".
 * @param {Record<string, unknown> | null} [props]
 * @param {...Content} children
 * @returns {Tag}
 */
export function h(selector, props, ...children) {
  const [name, ...classes] = selector.split(".");
  const all = [...classes, props?.class].filter(Boolean).join(" ");
  return { name, props: { ...props, class: all || undefined }, children: flatten(children) };
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {unknown} value
 */
function setProp(element, name, value) {
  if (name.startsWith("on")) {
    Object.assign(element, { [name]: value ?? null });
  } else if (name === "style") {
    // The page's policy forbids the attribute, but not this.
    element.style.cssText = "";
    for (const [key, text] of Object.entries(value ?? {})) element.style.setProperty(key, text);
  } else if (name === "value" && element instanceof HTMLInputElement) {
    if (document.activeElement !== element) element.value = String(value ?? "");
  } else if (value === undefined || value === false) {
    element.removeAttribute(name);
  } else if (name !== "key" && name !== "draw") {
    element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * @param {HTMLElement} element
 * @param {Tag} tag
 */
function update(element, tag) {
  const before = drawnAs.get(element)?.props ?? {};
  for (const name of Object.keys({ ...before, ...tag.props })) {
    if (before[name] !== tag.props[name] || name === "value") setProp(element, name, tag.props[name]);
  }
  drawnAs.set(element, tag);
  if (typeof tag.props.draw === "function") tag.props.draw(element);
  else render(element, tag.children);
}

/** @param {ChildNode} node */
const tagOf = (node) => (node instanceof Element ? drawnAs.get(node) : undefined);

/**
 * What a node must have in common with a child in order to become it.
 * @param {Tag | string | undefined} child
 */
const identityOf = (child) => (typeof child === "object" ? `${child.name} ${child.props.key ?? ""}` : "#text");

/**
 * @param {Element} parent
 * @param {Content} content
 */
export function render(parent, content) {
  const children = flatten(content);
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const identity = identityOf(tagOf(node));
    if (!unused.get(identity)?.push(node)) unused.set(identity, [node]);
  }
  const nodes = children.map(
    (child) =>
      unused.get(identityOf(child))?.pop() ??
      (typeof child === "string" ? new Text() : document.createElement(child.name)),
  );
  // First, so that those that stay need not move, which would take the focus from them.
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  children.forEach((child, at) => {
    const node = nodes[at];
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child !== "string") update(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
}
