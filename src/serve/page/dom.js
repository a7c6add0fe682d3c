// Finding and making elements. Text always enters as text.

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @typedef {Record<string, string | number>} Attributes */

/** @template {Element} Kind @param {Kind} node @param {Attributes} attributes @param {(Node | string)[]} children */
function filled(node, attributes, children) {
	for (const [key, value] of Object.entries(attributes))
		node.setAttribute(key, String(value));
	node.append(...children);
	return node;
}

/** @param {string} name @param {Attributes} attributes @param {...(Node | string)} children */
export const element = (name, attributes, ...children) => filled(document.createElement(name), attributes, children);

/** @param {string} name @param {Attributes} attributes @param {...(Node | string)} children */
export const shape = (name, attributes, ...children) =>
	filled(document.createElementNS('http://www.w3.org/2000/svg', name), attributes, children);

/** @param {Attributes} attributes @param {() => void} press @param {...(Node | string)} children */
export function button(attributes, press, ...children) {
	const node = element('button', attributes, ...children);

	node.onclick = press;
	return node;
}

/** Replaces the children. The focus stays with the one that has the same `data-key`. @param {string} id @param {Element[]} children */
export function refill(id, children) {
	const box = byId(id), focused = document.activeElement;
	const key = box.contains(focused) ? focused?.getAttribute('data-key') : null;

	box.replaceChildren(...children);
	if (key)
		/** @type {HTMLElement | null} */ (box.querySelector(`[data-key="${CSS.escape(key)}"]`))?.focus();
}

/** A list that stays untouched while it is the same, so that a screen reader says it once. @param {string} id @param {string[]} texts */
export function showSentences(id, texts) {
	if (byId(id).textContent !== texts.join(''))
		byId(id).replaceChildren(...texts.map(text => element('li', {}, text)));
}
