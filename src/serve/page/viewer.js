// The report of the chosen spans: the page that `-o flame.html` writes, in a frame. It is fetched
// first, because a frame cannot send a token.
import { readSides } from './coverage.js';
import { Question } from './daemon.js';
import { byId } from './dom.js';
import { spanText } from './spans.js';

/**
 * @typedef {import('./spans.js').Span} Span
 * @typedef {Window & {chosenFunction?: import('./plot.js').Func | null}} GraphWindow
 */

export class Viewer {
	/** @param {(graph: string) => void} onState gets the flame graph's state when the user changes it @param {() => void} onChange */
	constructor(onState, onChange) {
		this.onState = onState;
		this.onChange = onChange;
		/** @type {HTMLIFrameElement | null} */
		this.frame = null;
		/** @type {import('./coverage.js').Side[]} of the report that is shown */
		this.sides = [];
		/** @type {Span[]} */
		this.asked = [];
		/** @type {import('./plot.js').Func | null} it outlasts a span that lacks it */
		this.chosen = null;
		this.graph = '';
		this.question = new Question('report', answer => this.open(answer), refusal => this.refuse(refusal));
	}

	/** Replaces the report. @param {string} message */
	say(message) {
		if (this.frame)
			URL.revokeObjectURL(this.frame.src.split('#')[0]);
		this.frame?.remove();
		this.frame = null;
		this.sides = [];
		byId('viewer').setAttribute('aria-busy', 'false');
		byId('message').textContent = message;
	}

	/** @param {import('./daemon.js').Refusal} refusal */
	refuse({ status, message, mayPass }) {
		// The daemon's own words would have the times in its zone.
		if (status === 404 && !message.includes('damaged'))
			this.say(`Nothing was recorded in ${this.asked.map(spanText).join(', or else in ')}.`);
		else
			this.say(mayPass ? `${message} The graph comes as soon as it can.` : message);
		this.onChange();
	}

	/** @param {import('./daemon.js').Query} query @param {Span[]} spans those in it @param {string} graph */
	show(query, spans, graph) {
		const view = this.frame?.contentWindow;

		this.graph = graph;
		if (this.question.differsFrom(query)) {
			this.asked = spans;
			byId('viewer').setAttribute('aria-busy', 'true');
			byId('message').textContent = this.frame ? '' : 'Loading…';
			this.question.ask(query);
		} else if (view?.location.protocol === 'blob:' && view.location.hash.slice(1) !== graph) {
			// Any other way would add a step to the browser's history.
			view.history.replaceState(null, '', `${view.location.href.split('#')[0]}#${graph}`);
			view.dispatchEvent(new Event('hashchange'));
		}
	}

	/** @param {{headers: Headers, body: Blob}} answer */
	open({ headers, body }) {
		const frame = document.createElement('iframe');

		this.say('');
		this.frame = frame;
		this.sides = readSides(headers);
		frame.title = 'Flame graph';
		frame.src = `${URL.createObjectURL(body)}#${this.graph}`;
		frame.onload = () => this.follow(/** @type {GraphWindow} */ (frame.contentWindow));
		byId('viewer').append(frame);
		this.onChange();
	}

	/** @param {GraphWindow} view */
	follow(view) {
		const takeFunction = () => {
			const isWanted = new URLSearchParams(view.location.hash.slice(1)).has('function');

			this.chosen = view.chosenFunction ?? (isWanted ? this.chosen : null);
			this.onChange();
		};

		view.addEventListener('functionchosen', takeFunction);
		view.addEventListener('statewritten', () => {
			this.onState(view.location.hash.slice(1));
			takeFunction();
		});
		takeFunction();
	}

	search() {
		this.frame?.contentWindow?.focus();
		this.frame?.contentDocument?.getElementById('search')?.focus();
	}
}
