// Makes the page look like a newer copy of itself, touching only what differs.
// So focus, typed text, a selection, the scroll position and open details all survive an update.

export function morph(present, wanted) {
  if (present.nodeType !== Node.ELEMENT_NODE) {
    if (present.nodeValue !== wanted.nodeValue) present.nodeValue = wanted.nodeValue;
  } else if (!present.hasAttribute("data-kept") && !present.isEqualNode(wanted)) {
    morphAttributes(present, wanted);
    morphChildren(present, wanted);
  }
}

function morphAttributes(present, wanted) {
  for (const name of present.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (name !== "open" && present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
}

function morphChildren(present, wanted) {
  const unmatched = lastFirstByKey(present.childNodes);
  const pairs = [...wanted.childNodes].map((node) => ({ node, match: unmatched.get(keyOf(node))?.pop() }));
  for (const nodes of unmatched.values()) nodes.forEach((node) => node.remove());

  let position = present.firstChild;
  for (const { node, match } of pairs) {
    if (match) morph(match, node);
    if (match && match === position) position = position.nextSibling;
    else present.insertBefore(match ?? node, position);
  }
}

function lastFirstByKey(nodes) {
  const groups = new Map();
  for (const node of [...nodes].reverse()) {
    const key = keyOf(node);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(node);
  }
  return groups;
}

// Moving an element takes its focus away. Text is known by the element after it, so that none has to move
// to make room for the white space between them.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    return `text before ${node.nextElementSibling ? keyOf(node.nextElementSibling) : "the end"}`;
  }
  return `${node.nodeName} ${node.id || node.dataset.key || ""}`;
}
