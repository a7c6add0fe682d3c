// Keeps the keyboard's focus in place while parts of the page are made anew, or hidden.
'use strict';

/** @param {Element | null} candidate */
function isRendered(candidate) {
	return Boolean(candidate?.getClientRects().length);
}

/** The key of the function whose row has the focus, if that is in the panel. @param {HTMLElement} panel */
function focusedKey(panel) {
	const { activeElement } = document;

	return activeElement instanceof HTMLElement && panel.contains(activeElement) ? activeElement.dataset.key : undefined;
}

/** The focus goes to the same control or row, else to the first nearby, else to the graph. @param {() => void} update */
function keepingFocus(update) {
	const focused = document.activeElement;
	const panel = focused?.closest('#callers, #callees, section');

	update();
	if (!(focused instanceof HTMLElement) || focused === document.body || isRendered(focused))
		return;

	const stops = /** @type {HTMLElement[]} */ ([...panel?.querySelectorAll('[tabindex]') ?? []]);

	[
		document.getElementById(focused.id),
		...stops.filter(stop => stop.dataset.key === focused.dataset.key),
		...stops,
		...panel?.closest('section')?.querySelectorAll('button') ?? [],
		byId('graph'),
	].find(isRendered)?.focus();
}
