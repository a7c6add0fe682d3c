// Turns the state into the page, and clicks and keys into changes of the state.
'use strict';

const SYSTEM_IS_DARK = matchMedia('(prefers-color-scheme: dark)');

/** @param {State} state */
function isDark(state) {
	return state.theme ? state.theme === 'dark' : SYSTEM_IS_DARK.matches;
}

/**
 * Wraps a function so that it runs again only when its arguments have changed.
 * @template {unknown[]} Arguments, Result
 * @param {(...inputs: Arguments) => Result} compute
 * @returns {(...inputs: Arguments) => Result}
 */
function remembered(compute) {
	/** @type {{inputs: Arguments, result: Result} | null} */
	let last = null;

	return (...inputs) => {
		if (!last || last.inputs.some((input, i) => input !== inputs[i]))
			last = { inputs, result: compute(...inputs) };
		return last.result;
	};
}

/** The daemon's page, which has this one in a frame, plots it. @param {Profile} profile @param {number} chosen */
function announceFunction(profile, chosen) {
	Object.assign(window, { chosenFunction: profile.functions[chosen] ?? null });
	dispatchEvent(new Event('functionchosen'));
}

/** @typedef {{event: number, sort: string, names: string, limit: number, trees: TreeData[]}} PageData As html.c writes it. */

class Page {
	/** @param {PageData} data */
	constructor(data) {
		this.data = data;
		this.state = readState();
		history.replaceState(SEEN, '');
		this.eventMenu = /** @type {HTMLSelectElement} */ (byId('event'));
		this.searchBox = /** @type {HTMLInputElement} */ (byId('search'));
		// One event can be recorded twice, at different rates.
		this.eventNames = data.trees.map(tree => tree.recordings[0].event)
			.map((name, i, names) => names.indexOf(name) < i ? `${name} (${i + 1})` : name);
		this.eventMenu.append(...this.eventNames.map(name => new Option(name)));
		this.eventMenu.disabled = data.trees.length < 2;

		/** @param {number} func */
		const choose = func => this.change({ function: functionKey(this.profile().functions[func]) });

		this.timeBar = new TimeBar(changes => this.change(changes));
		this.steps = {
			profile: remembered((/** @type {TreeData} */ tree, /** @type {boolean[]} */ ...[swapped, hasFullNames]) =>
				new Profile(tree, swapped, data.limit, hasFullNames)),
			palette: remembered((/** @type {Profile} */ profile, /** @type {boolean} */ dark) => new Palette(profile, dark)),
			search: remembered(search),
			latency: remembered((/** @type {Distribution} */ all, /** @type {Profile} */ profile, /** @type {number[]} */ ...[func, least]) =>
				showLatency(all, profile, func, least, ns => this.change({ slower: ns ? String(ns) : '' }))),
			functions: remembered((/** @type {Profile} */ profile, /** @type {Uint8Array | null} */ marks, /** @type {string} */ order) =>
				showFunctions(profile, marks, order, sort => this.change({ sort }), choose)),
			details: remembered((/** @type {Profile} */ profile, /** @type {number} */ func) => showDetails(profile, func, choose)),
			chosen: remembered(findFunction),
			merged: remembered(findFunction),
			root: remembered(Frame.root),
			zoom: remembered(findZoom),
			announcement: remembered(announceFunction),
			summary: remembered(showSummary),
			legend: remembered(showLegend),
		};
		this.graph = new Graph(this.render(), (frame, skip) => this.zoomTo(frame, skip));
		this.listen();
	}

	eventIndex() {
		const index = this.eventNames.indexOf(this.state.event);

		return index < 0 ? this.data.event : index;
	}

	hasFullNames() {
		return (this.state.names || this.data.names) === 'full';
	}

	profile() {
		const tree = this.timeBar.select(this.data.trees[this.eventIndex()], this.state);

		return this.steps.profile(tree, tree.recordings.length > 1 && this.state.widths === 'before', this.hasFullNames());
	}

	/** Brings all but the graph up to date. @returns {Scene} what the graph should show */
	render() {
		const { state, steps } = this;
		const profile = this.profile(), tree = this.data.trees[this.eventIndex()];
		const inverted = state.view === 'bottom-up', hasTable = state.table !== 'off';
		const chosen = steps.chosen(profile, state.function), merged = steps.merged(profile, state.merge);
		const zoom = steps.zoom(steps.root(profile, inverted, merged), state.zoom);
		const skip = findSkip(zoom, state.skip);
		const palette = steps.palette(profile, isDark(state));
		const { marks, text: matched } = steps.search(profile, state.search.trim(), state.regex === 'on');
		const pressed = {
			'top-down': !inverted, 'bottom-up': inverted,
			'widths-before': profile.swapped, 'widths-after': !profile.swapped,
			'toggle-table': hasTable, 'toggle-theme': palette.dark,
			'toggle-regex': state.regex === 'on', 'toggle-names': this.hasFullNames(),
			'merge': merged >= 0 && merged === chosen,
		};

		document.documentElement.classList.toggle('dark', palette.dark);
		for (const [id, isPressed] of Object.entries(pressed))
			byId(id).setAttribute('aria-pressed', String(isPressed));
		// A button that is truly disabled loses the focus.
		byId('reset').ariaDisabled = String(!zoom.parent && !skip && merged < 0);
		byId('toggle-names').hidden = profile.functions.every(func => func.short === func.name);
		byId('widths').hidden = !profile.compared;
		byId('panels').hidden = !hasTable;
		this.eventMenu.selectedIndex = this.eventIndex();
		if (this.searchBox.value !== state.search)
			this.searchBox.value = state.search;
		this.timeBar.show(tree, state);
		steps.latency(this.timeBar.calls(tree, state), profile, chosen, Number(state.slower) || 0);
		steps.announcement(profile, chosen);
		steps.summary(profile);
		steps.legend(palette);
		byId('matched').textContent = matched;
		if (hasTable) {
			steps.functions(profile, marks, state.sort || this.data.sort).mark(chosen);
			steps.details(profile, chosen);
		}
		return { zoom, skip, palette, marks, chosen };
	}

	/** @param {Partial<State>} changes */
	change(changes) {
		const earlier = this.state;

		this.show({ ...earlier, ...'zoom' in changes && { skip: '' }, ...changes });
		writeState(this.state, earlier);
	}

	/** @param {State} state */
	show(state) {
		this.state = state;
		keepingFocus(() => this.graph.show(this.render()));
	}

	/** @param {Frame} frame @param {number} skip */
	zoomTo(frame, skip) {
		const func = frame.profile.functions[frame.func];

		this.change({
			zoom: zoomKey(frame),
			skip: skip ? String(skip) : '',
			function: func.kind === 'root' ? '' : functionKey(func),
		});
	}

	/** @param {boolean} inverted */
	setInverted(inverted) {
		if (inverted !== this.graph.scene.zoom.inverted)
			this.change({ view: inverted ? 'bottom-up' : '', zoom: '' });
	}

	/** What keys do, outside the search box. @returns {Record<string, () => void>} */
	commands() {
		const { state, graph: { scene: { zoom, skip } } } = this;
		const reset = () => this.change({ zoom: '', merge: '', function: '' });

		return {
			'/': () => {
				this.searchBox.focus();
				this.searchBox.select();
			},
			'?': () => /** @type {HTMLDialogElement} */ (byId('help')).showModal(),
			'0': reset,
			'Escape': () => state.search ? this.change({ search: '' }) : reset(),
			'Backspace': () => this.zoomTo(skip ? zoom : zoom.parent ?? zoom, 0),
			'i': () => this.setInverted(!zoom.inverted),
			'm': () => this.change({ merge: state.merge === state.function ? '' : state.function, zoom: '' }),
			'e': () => this.change({ event: this.eventNames[(this.eventIndex() + 1) % this.eventNames.length] }),
			'w': () => this.change({ widths: zoom.profile.compared && !state.widths ? 'before' : '' }),
			'r': () => this.change({ regex: state.regex === 'on' ? '' : 'on' }),
			'n': () => this.change({ names: this.hasFullNames() ? 'short' : 'full' }),
			't': () => this.change({ table: state.table ? '' : 'off' }),
			'd': () => this.change({ theme: isDark(state) ? 'light' : 'dark' }),
		};
	}

	/** @param {KeyboardEvent} event @returns {boolean} whether it was used */
	press({ key, target, ctrlKey, metaKey, altKey }) {
		if (byId('help').hasAttribute('open') || altKey)
			return false;
		// The browser's own search cannot see into a canvas.
		if (ctrlKey || metaKey) {
			if (key === 'f')
				this.commands()['/']();
			return key === 'f';
		}
		if (target === this.searchBox) {
			if (key !== 'Escape' && key !== 'Enter')
				return false;
			if (key === 'Escape')
				this.change({ search: '' });
			byId('graph').focus();
			return true;
		}

		// A button keeps the focus after a click, but has no use for arrows.
		const isForGraph = target === document.body || target === byId('graph') ||
			(target instanceof HTMLButtonElement && key !== 'Enter' && !byId('panels').contains(target));

		if (isForGraph && this.graph.press(key))
			return true;

		const command = this.commands()[key];

		command?.();
		return Boolean(command);
	}

	listen() {
		const keysOfButtons = {
			'reset': '0', 'merge': 'm', 'toggle-regex': 'r', 'toggle-names': 'n', 'toggle-table': 't', 'toggle-theme': 'd',
			'show-help': '?',
		};

		for (const [id, key] of Object.entries(keysOfButtons))
			byId(id).onclick = () => this.commands()[key]();
		byId('top-down').onclick = () => this.setInverted(false);
		byId('bottom-up').onclick = () => this.setInverted(true);
		byId('widths-before').onclick = () => this.change({ widths: 'before' });
		byId('widths-after').onclick = () => this.change({ widths: '' });
		byId('close-help').onclick = () => /** @type {HTMLDialogElement} */ (byId('help')).close();
		this.eventMenu.onchange = () => this.change({ event: this.eventNames[this.eventMenu.selectedIndex] });
		this.searchBox.oninput = () => this.change({ search: this.searchBox.value });
		SYSTEM_IS_DARK.onchange = () => this.change({});
		addEventListener('hashchange', () => this.show(followAddress(this.state)));
		addEventListener('keydown', event => {
			if (!event.defaultPrevented && this.press(event))
				event.preventDefault();
		});
	}
}

async function start() {
	/** @type {PageData} */
	let data;

	try {
		data = JSON.parse(byId('profile').textContent ?? '');
		await unpackValues(data.trees.flatMap(tree => [tree, tree.parts, tree.parts?.time]));
	} catch {
		byId('notices').append(element('li', '', 'This file is cut short or damaged: copy it again, or write it anew.'));
		document.body.ariaBusy = 'false';
		return;
	}
	new Page(data);
	document.body.ariaBusy = 'false';
}

// At once, so that a dark page does not flash white while a large profile loads.
document.documentElement.classList.toggle('dark', isDark(readState()));
addEventListener('DOMContentLoaded', start);
