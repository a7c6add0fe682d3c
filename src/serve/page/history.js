// Joins the address, the timeline and the viewer.
import { readChoice, writeChoice } from './address.js';
import { ask, hasToken, setToken, spanArgument } from './daemon.js';
import { MINUTE, SECOND, around } from './spans.js';
import { Timeline } from './timeline.js';
import { Viewer, download } from './viewer.js';

const REFRESH = 5 * SECOND;
const FIRST_SPAN = 5 * MINUTE;
const SYSTEM_IS_DARK = matchMedia('(prefers-color-scheme: dark)');

/** @param {string} id */
const byId = id => document.getElementById(id);

class HistoryPage {
	constructor() {
		this.choice = readChoice();
		this.wantsSecond = false;
		this.request = new AbortController();
		this.timeline = new Timeline((span, isSecond) => this.choose(span, isSecond));
		this.viewer = new Viewer(graph => this.change({ graph }, false));
		this.listen();
		this.load();
	}

	render() {
		const { span, base, view, last, graph } = this.choice;
		const theme = new URLSearchParams(graph).get('theme');

		document.documentElement.classList.toggle('dark', theme ? theme === 'dark' : SYSTEM_IS_DARK.matches);
		for (const button of byId('ranges').children)
			button.ariaPressed = String(!view && button.value === last);
		for (const id of ['narrow', 'compare', 'download'])
			byId(id).disabled = !span;
		byId('compare').ariaPressed = String(this.wantsSecond || Boolean(base));
		byId('hint').textContent = this.wantsSecond ? 'Now drag over the span to compare with.'
			: 'Drag over a span for its flame graph. Shift-drag over another to compare them.';
		this.timeline.mark({ span, base });
	}

	load() {
		this.render();
		this.loadTimeline();
		this.loadReport();
	}

	/** @param {Partial<import('./address.js').Choice>} changes */
	change(changes, isStep = true) {
		this.choice = { ...this.choice, ...changes };
		writeChoice(this.choice, isStep);
		this.render();
		if ('view' in changes)
			this.loadTimeline();
		if ('base' in changes)
			this.loadReport();
	}

	/** Of two spans, the earlier is the base. @param {import('./spans.js').Span} span @param {boolean} isSecond */
	choose(span, isSecond) {
		const other = (isSecond || this.wantsSecond) && (this.choice.base ?? this.choice.span);

		this.wantsSecond = false;
		if (!other)
			this.change({ span, base: null });
		else
			this.change(other[0] <= span[0] ? { base: other, span } : { base: span, span: other });
	}

	/** @param {Error & {needsToken?: boolean}} error @param {(message: string) => void} tell */
	fail(error, tell) {
		if (error.name === 'AbortError')
			return;
		byId('login').hidden = !error.needsToken;
		byId('history').hidden = Boolean(error.needsToken);
		if (!error.needsToken)
			return tell(error.message);
		byId('login-fault').textContent = hasToken() ? 'That is not its token.' : '';
		byId('token').focus();
	}

	async loadTimeline() {
		const { view, last } = this.choice;
		const span = view ? spanArgument(view) : last ? `${last}ms..` : '..';

		clearTimeout(this.timer);
		this.request.abort();
		this.request = new AbortController();
		try {
			const { now, held, ...activity } = await (await ask('timeline', { span }, this.request.signal)).json();

			byId('login').hidden = true;
			byId('history').hidden = false;
			byId('offline').textContent = '';
			this.timeline.show(activity, view ?? (last ? [now - last, now] : held ?? [now - MINUTE, now]));
			if (held && !this.choice.span)
				this.change({ span: [Math.max(held[0], held[1] - FIRST_SPAN), held[1]], base: null }, false);
		} catch (error) {
			this.fail(error, message => byId('offline').textContent = message);
			if (error.needsToken || error.name === 'AbortError')
				return;
		}
		if (!document.hidden)
			this.timer = setTimeout(() => this.loadTimeline(), REFRESH);
	}

	loadReport() {
		if (this.choice.span)
			this.viewer.show(this.choice).catch(error => this.fail(error, message => this.viewer.say(message)));
		else
			this.viewer.say('Waiting for the first window to close.');
	}

	toggleComparing() {
		this.wantsSecond = !this.wantsSecond && !this.choice.base;
		this.change(this.choice.base ? { base: null } : {});
	}

	listen() {
		for (const button of byId('ranges').children)
			button.onclick = () => this.change({ view: null, last: button.value });
		byId('narrow').onclick = () => this.change({ view: around([this.choice.span, this.choice.base ?? this.choice.span]) });
		byId('compare').onclick = () => this.toggleComparing();
		byId('download').onclick = () => download(this.choice.span)
			.catch(error => this.fail(error, message => byId('offline').textContent = message));
		byId('login').onsubmit = event => {
			event.preventDefault();
			setToken(byId('token').value);
			byId('login').reset();
			this.load();
		};
		SYSTEM_IS_DARK.onchange = () => this.render();
		document.addEventListener('visibilitychange', () => document.hidden || this.loadTimeline());
		addEventListener('hashchange', () => {
			this.choice = readChoice();
			this.load();
		});
	}
}

new HistoryPage();
