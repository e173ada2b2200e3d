// h builds an element. Strings among its children become text nodes, never markup.
export const h = (tag, props, ...children) => fill(document.createElement(tag), props, children);

export const svg = (tag, props, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);

const absent = (value) => value === undefined || value === null || value === false;
const handlers = ["onclick", "onsubmit", "onclose", "oncancel"];

function fill(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (handlers.includes(name)) element[name] = value;
    else if (!absent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => !absent(child) && child !== ""));
  return element;
}

// patch makes target's children equal to source's. It keeps the nodes that it can,
// so that a refresh leaves focus, typed text and a selection alone.
export function patch(target, source) {
  const wanted = [...source.childNodes];
  while (target.childNodes.length > wanted.length) target.lastChild.remove();
  wanted.forEach((fresh, i) => {
    const old = target.childNodes[i];
    if (!old) target.append(fresh);
    // A button must not take on another row's action while it has the focus.
    else if (old.nodeName !== fresh.nodeName || old.dataset?.id !== fresh.dataset?.id) old.replaceWith(fresh);
    else if (old instanceof Element) patchElement(old, fresh);
    else if (old.data !== fresh.data) old.data = fresh.data;
  });
}

function patchElement(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of handlers) old[name] = fresh[name];
  patch(old, fresh);
}
