// Builds elements. Text only ever becomes a text node, so no name from a recording can be markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

function builder(create) {
  return (selector, ...rest) => {
    const [tag, ...classes] = selector.split(".");
    const element = create(tag);
    element.classList.add(...classes.filter(Boolean));
    return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
  };
}

/** `h("p.note", {title: "x"}, "text", child)`. The attributes are optional. */
export const h = builder((tag) => document.createElement(tag));
export const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

/** Replaces an element's children. Arrays are flattened; null, false and "" are skipped. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** As `put`, but the keyboard's focus stays on the child with the same `data-id`. */
export function putKeepingFocus(element, ...children) {
  const id = element.contains(document.activeElement) && document.activeElement.dataset.id;
  put(element, children);
  if (id) element.querySelector(`[data-id="${CSS.escape(id)}"]`)?.focus({ preventScroll: true });
}

/** On a narrow screen, an open item is under its list. On a wide one it is in sight, and nothing moves. */
export const reveal = (element) => scrollBy(0, element.getBoundingClientRect().top - innerHeight / 4);

export const card = (title, ...children) => h("section.card", h("h3", title), children);
export const note = (text) => h("p.note", text);

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter((pair) => pair && pair[1]).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export function table(headings, rows) {
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((heading) => h("th", heading)),
      ),
    ),
    h("tbody", rows),
  );
}

export function select(label, options, value, onchange) {
  const choices = options.map(([key, text]) => h("option", { value: key, selected: key === value }, text));
  return h("select", { "aria-label": label, onchange: (event) => onchange(event.target.value) }, choices);
}

export function searchBox(label, value, oninput) {
  let timer;
  const wait = (event) => {
    clearTimeout(timer);
    timer = setTimeout(() => oninput(event.target.value), 120);
  };
  return h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    maxlength: 200,
    value,
    oninput: wait,
  });
}

/** A function that shows in `element` what a promise gives, unless a later call overtakes it. */
export function loader(element, failed) {
  let latest = 0;
  return async (promise, render) => {
    const mine = ++latest;
    const show = await promise.then(
      (answer) => () => render(answer),
      (error) => () => failed(error),
    );
    if (mine === latest) putKeepingFocus(element, show());
  };
}
